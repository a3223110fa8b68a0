#include "io/hdf5/filters.hpp"

#include <fmt/core.h>

namespace slabflow::hdf5 {
namespace {

template <int Id>
size_t undo_for_library(unsigned flags, size_t count, const unsigned* settings, size_t size, size_t* room,
                        void** data) {
  constexpr size_t largest_chunk = size_t{1} << 32;
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  try {
    // The library does not say how large the chunk is.
    for (size_t guess = 4 * size + 4096; guess < 4 * largest_chunk; guess *= 4) {
      std::unique_ptr<void, decltype(&H5free_memory)> to(H5allocate_memory(guess, false), &H5free_memory);
      if (!to) break;
      const Index made = codec_for(Id)->undo({static_cast<std::byte*>(*data), size}, {settings, count},
                                             {static_cast<std::byte*>(to.get()), guess});
      if (made < 0) continue;
      H5free_memory(std::exchange(*data, to.release()));
      *room = guess;
      return made;
    }
  } catch (const std::exception&) {
    // The library reports that the filter has failed.
  }
  return 0;
}

template <int Id>
void register_codec(bool unless_present) {
  const Codec* codec = codec_for(Id);
  if (codec == nullptr || (unless_present && H5Zfilter_avail(Id) > 0)) return;
  // Chunks are written already encoded, but the library makes no dataset whose filter claims no encoder.
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, Id, 1, 1, codec->name, nullptr, nullptr, undo_for_library<Id>};
  check(H5Zregister(&filter), "cannot register a filter");
}

}  // namespace

void register_codecs(bool unless_present) {
  register_codec<lzf_filter>(unless_present);
  register_codec<blosc_filter>(unless_present);
  register_codec<lz4_filter>(unless_present);
  register_codec<bitshuffle_filter>(unless_present);
  register_codec<zstd_filter>(unless_present);
}

Pipeline::Pipeline(hid_t creation) {
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> label{};
    std::vector<unsigned> settings(32);
    size_t count = settings.size();
    const H5Z_filter_t id =
        H5Pget_filter2(creation, i, nullptr, &count, settings.data(), label.size() - 1, label.data(), nullptr);
    settings.resize(std::min(count, settings.size()));
    const Codec* codec = codec_for(id);
    std::string name = codec != nullptr ? codec->name : label.data();
    name = name.empty() ? fmt::format("filter {}", id) : name.substr(0, name.find(';'));
    if (id == bitshuffle_filter && settings.size() > 4 && settings[4] != 0) name += settings[4] == 2 ? "-lz4" : "-zstd";
    names += (i == 0 ? "" : "+") + name;
    if (codec == nullptr && H5Zfilter_avail(id) <= 0)
      missing = fmt::format(
          "the dataset needs the HDF5 filter {} ({}), which is not installed; add the folder of that filter's plugin "
          "to HDF5_PLUGIN_PATH",
          id, name);
    filters.push_back({codec, std::move(settings)});
  }
}

}  // namespace slabflow::hdf5
