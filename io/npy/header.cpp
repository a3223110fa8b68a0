#include "io/npy/header.hpp"

#include <fmt/format.h>

#include <bit>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow::npy {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

std::string code_of(DType dtype) {
  if (is_complex(dtype)) return fmt::format("c{}", bytes_of(dtype));
  const char kind = dtype == SLABFLOW_BOOL ? 'b' : (is_real(dtype) ? 'f' : (dtype >= SLABFLOW_UINT8 ? 'u' : 'i'));
  return fmt::format("{}{}", kind, bytes_of(dtype));
}

/// The header is a Python dictionary with three keys.
class Dictionary {
 public:
  explicit Dictionary(std::string_view text) : rest_(text) {}

  void read_into(Header& header) {
    std::array<bool, 3> seen{};
    require(accept("{"));
    while (!accept("}")) {
      const std::string_view key = quoted();
      require(accept(":"));
      if (key == "descr") {
        if (accept("[")) refuse({}, "it holds compound records; save the field that you need as a file of its own");
        header.type = type_of(quoted());
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        require(header.fortran_order || accept("False"));
      } else {
        require(key == "shape");
        header.shape = shape();
      }
      seen.at(key == "descr" ? 0 : (key == "shape" ? 1 : 2)) = true;
      accept(",");
    }
    require(seen[0] && seen[1] && seen[2]);
  }

 private:
  static void require(bool holds) {
    if (!holds) refuse({}, "its header is damaged");
  }

  bool accept(std::string_view word) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view take_until(std::string_view ends) {
    const size_t end = rest_.find_first_of(ends);
    require(end != std::string_view::npos);
    return std::exchange(rest_, rest_.substr(end)).substr(0, end);
  }

  std::string_view quoted() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    require(quote == "\"" || accept(quote));
    const std::string_view text = take_until(quote);
    accept(quote);
    return text;
  }

  Coords shape() {
    require(accept("("));
    std::vector<Index> lengths;
    while (!accept(")")) {
      // Python 2 wrote long integers with an L.
      const std::optional<HostArray> length = parse_number(trimmed(take_until(",)L")));
      require(length && !is_real(length->dtype()) && length->get<Index>() >= 0);
      lengths.push_back(length->get<Index>());
      accept("L");
      accept(",");
    }
    return checked_shape(lengths);
  }

  std::string_view rest_;
};

}  // namespace

StoredType type_of(std::string_view descriptor) {
  const bool swapped = descriptor.starts_with(native_order == '<' ? '>' : '<');
  const std::string_view code = descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code == "f2") return {SLABFLOW_FLOAT32, swapped, true};
  for (int number = 0; number < dtype_count; ++number) {
    if (const auto dtype = static_cast<DType>(number); code == code_of(dtype)) return {dtype, swapped};
  }
  if (code.starts_with('O')) refuse({}, "it holds Python objects; save a plain numeric array");
  if (code.starts_with('U') || code.starts_with('S')) refuse({}, "it holds strings, not numbers");
  refuse({}, "it holds elements of the type '{}'; convert them with astype() before saving", excerpt(descriptor));
}

Header parse_header(std::string_view start) {
  constexpr size_t length_at = 8;
  if (start.size() < length_at + 4 || !start.starts_with(magic)) refuse({}, "its header is cut short");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3)
    refuse({}, "it has version {} of the .npy format, and slabflow reads 1 to 3", version);
  const size_t text_at = length_at + (version == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t i = text_at; i-- > length_at;) length = length << 8 | static_cast<unsigned char>(start[i]);

  Header header;
  header.bytes = static_cast<Index>(text_at + length);
  Dictionary(start.substr(text_at, length)).read_into(header);
  return header;
}

std::string header_for(DType dtype, const Coords& shape) {
  constexpr Index prefix = 10;
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 bytes_of(dtype) == 1 ? '|' : native_order, code_of(dtype), fmt::join(shape, ", "),
                                 shape.size() == 1 ? "," : "");
  text.resize(round_up(prefix + std::ssize(text) + 1, 64) - prefix, ' ');
  text.back() = '\n';
  return std::string(magic) +
         std::string{1, 0, static_cast<char>(text.size() & 0xff), static_cast<char>(text.size() >> 8)} + text;
}

}  // namespace slabflow::npy
