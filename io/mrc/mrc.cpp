#include "io/mrc/mrc.hpp"

#include <fcntl.h>

#include "core/base/text.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow::mrc {
namespace {

constexpr Index header_bytes = 1024;

/// The positions of the header's words. Those of lengths and places have one for each of three axes.
enum Word {
  lengths = 0,
  mode = 3,
  starts = 4,
  samples = 7,
  cell = 10,
  axis_order = 16,
  space_group = 22,
  extension_bytes = 23,
  imod_stamp = 38,
  imod_flags = 39,
  origins = 49,
  signature = 52
};

/// The bits by which IMOD says that it has followed the standard, and not its own older habit.
enum ImodFlag { signed_bytes = 1, standard_origin = 4 };

class Header {
 public:
  explicit Header(const File& file) {
    if (file.size() < header_bytes)
      refuse({}, "it is cut short: it ends at byte {}, before its MRC header does", file.size());
    file.read(reinterpret_cast<std::byte*>(words_.data()), header_bytes, 0);
    // Many writers leave the machine stamp out. A mode is a small number, as is the first of the axes' order.
    swapped_ = words_[mode] > 0xffff ||
               (words_[mode] == 0 && words_[axis_order] > 0xffff && __builtin_bswap32(words_[axis_order]) <= 3);
    StoredType{SLABFLOW_UINT32, swapped_}.to_native(reinterpret_cast<std::byte*>(words_.data()), std::ssize(words_));
  }

  Index whole(int word) const { return bits_as<int32_t>(words_.at(word)); }
  /// Reads a float32 by way of its shortest decimal form, so that a stored 0.1 gives the double 0.1.
  double real(int word) const {
    return parse_number(fmt::to_string(bits_as<float>(words_.at(word)))).value_or(HostArray::scalar(0.0)).get<double>();
  }

  StoredType type() const {
    switch (whole(mode)) {
      case 0: return {is_imod_without(signed_bytes) ? SLABFLOW_UINT8 : SLABFLOW_INT8};
      case 1: return {SLABFLOW_INT16, swapped_};
      case 2: return {SLABFLOW_FLOAT32, swapped_};
      case 4: return {SLABFLOW_COMPLEX64, swapped_};
      case 6: return {SLABFLOW_UINT16, swapped_};
      case 12: return {SLABFLOW_FLOAT32, swapped_, true};
      default:
        refuse({},
               "its MRC mode (the type of its values) is {}, but slabflow reads only the modes 0, 1, 2, 4, 6 and 12",
               whole(mode));
    }
  }

  /// 0 is that of the columns, which is the array's last.
  Axis axis(int number) const {
    const bool is_ordered =
        std::is_permutation(&words_[axis_order], &words_[axis_order + 3], std::array<uint32_t, 3>{1, 2, 3}.begin());
    const int in_space = is_ordered ? static_cast<int>(whole(axis_order + number)) - 1 : number;
    Axis axis{std::string(1, "xyz"[in_space])};
    const double spacing = real(cell + in_space) / static_cast<double>(whole(samples + in_space));
    if (!(spacing > 0 && spacing < HUGE_VAL)) return axis;
    const bool has_origin = real(origins) != 0 || real(origins + 1) != 0 || real(origins + 2) != 0;
    const double origin = is_imod_without(standard_origin) ? 0 - real(origins + in_space) : real(origins + in_space);
    axis.unit = "Å";
    axis.even = {spacing, has_origin ? origin : spacing * static_cast<double>(whole(starts + number))};
    return axis;
  }

 private:
  bool is_imod_without(ImodFlag flag) const {
    constexpr Index written_by_imod = 1146047817;
    return whole(imod_stamp) == written_by_imod && (whole(imod_flags) & flag) == 0;
  }

  std::array<uint32_t, header_bytes / 4> words_{};
  bool swapped_ = false;
};

std::shared_ptr<Source> open_volume(const Opening& opening) {
  if (!opening.dataset.empty())
    refuse({}, "the file holds one array with no name, so there is no '{}' in it; give only the file's name",
           opening.dataset);
  const Header header(File(opening.file, O_RDONLY));
  std::vector shape{header.whole(lengths + 2), header.whole(lengths + 1), header.whole(lengths)};
  if (std::ranges::min(shape) < 0 || header.whole(extension_bytes) < 0)
    refuse({}, "its MRC header is damaged: it has a negative length");
  SourceInfo info;
  std::vector<Axis>& axes = info.annotation.axes = {header.axis(2), header.axis(1), header.axis(0)};
  if (const Index sections = header.whole(samples + 2);
      header.whole(space_group) >= 401 && header.whole(space_group) <= 630) {
    if (sections <= 0 || shape[0] % sections != 0)
      refuse({}, "its MRC header is damaged: the number of sections is not a multiple of the sections in one volume");
    shape = {shape[0] / sections, sections, shape[1], shape[2]};
    axes.insert(axes.begin(), Axis{});
  } else if (header.whole(space_group) == 0 && shape[0] == 1) {
    shape.erase(shape.begin());
    axes.erase(axes.begin());
  } else if (header.whole(space_group) == 0) {
    // These are images, which lie at no distance from one another.
    axes[0] = axes[0].name_only();
  }
  info.shape = checked_shape(shape);
  info.files = {opening.file};
  return std::make_shared<PlainSource>(std::move(info), opening.file, header.type(),
                                       std::vector{header_bytes + header.whole(extension_bytes)});
}

}  // namespace

bool is_mrc(const File& file) {
  constexpr std::array extensions{".mrc", ".mrcs", ".rec", ".st", ".ali"};
  // Text has no zero byte.
  const std::string head = file.head(Index{4} * (signature + 1));
  return head.find('\0') != std::string::npos &&
         (head.ends_with("MAP ") ||
          std::ranges::count(extensions, lower_case(std::filesystem::path(file.label()).extension().string())) > 0);
}

std::shared_ptr<Source> open(const Opening& opening) {
  return at_location({opening.file}, [&] { return open_volume(opening); });
}

std::vector<Listing> list(const Opening& opening) { return {Listing::of(open(opening)->info())}; }

}  // namespace slabflow::mrc
