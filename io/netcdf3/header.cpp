#include "io/netcdf3/header.hpp"

#include <bit>

#include "core/base/error.hpp"
#include "io/read/stored_type.hpp"

namespace slabflow::netcdf3 {
namespace {

constexpr Index longest_header = 64 << 20;
/// Longer attributes say nothing that slabflow uses.
constexpr Index most_numbers = 1024;
enum Tag { absent = 0, dimension_tag = 10, variable_tag = 11, attribute_tag = 12 };

class Parser {
 public:
  explicit Parser(const File& file) : file_(file), size_(file.size()) {}

  Header parse() {
    version_ = take(4)[3];
    const uint64_t stated_records = word(version_ == 5 ? 8 : 4);
    for (Index left = list_of(dimension_tag); left > 0; --left) {
      std::string own = name();
      dimensions_.emplace_back(std::move(own), count());
    }
    attributes();
    Header header;
    Index last_record = 0;
    Index first_record = size_;
    Index padded = 0;
    for (Index left = list_of(variable_tag); left > 0; --left) {
      const Variable& own = header.variables.emplace_back(variable());
      if (!own.has_records) continue;
      long double bytes = own.dtype ? bytes_of(*own.dtype) : 1;
      for (const Index length : std::span(own.shape).subspan(1)) bytes = std::min(bytes * length, 0x1p57L);
      last_record = static_cast<Index>(bytes);
      padded += round_up(last_record, 4);
      require(padded < Index{1} << 56);
      first_record = std::min(first_record, own.offset);
    }
    // The records of a single such variable are not padded.
    header.record_bytes =
        std::ranges::count(header.variables, true, &Variable::has_records) == 1 ? last_record : padded;
    const bool is_streamed = stated_records == (version_ == 5 ? highest<uint64_t> : highest<uint32_t>);
    require(is_streamed || stated_records < uint64_t{1} << 56);
    for (Variable& own : header.variables) {
      if (own.has_records)
        own.shape[0] = is_streamed ? (size_ - first_record) / std::max<Index>(header.record_bytes, 1)
                                   : static_cast<Index>(stated_records);
    }
    return header;
  }

 private:
  void require(bool holds) const {
    if (!holds) refuse({}, "its netCDF header is damaged near byte {}", at_);
  }

  std::string take(Index bytes) {
    const Index end = at_ + round_up(bytes, 4);
    if (end > size_) refuse({}, "it is cut short or damaged: it ends at byte {}, before its netCDF header does", size_);
    if (end > longest_header)
      refuse({}, "its netCDF header is larger than 64 MiB, which is the most that slabflow reads");
    if (end > std::ssize(head_)) head_ = file_.head(std::max<Index>(2 * end, 8192));
    return head_.substr(std::exchange(at_, end), bytes);
  }

  uint64_t word(int bytes) {
    uint64_t number = 0;
    for (const unsigned char part : take(bytes)) number = number << 8 | part;
    return number;
  }

  Index count(int bytes = 0) {
    const uint64_t number = word(bytes != 0 ? bytes : (version_ == 5 ? 8 : 4));
    require(number < uint64_t{1} << 56);
    return static_cast<Index>(number);
  }

  std::string name() { return take(count()); }

  Index list_of(Tag tag) {
    const uint64_t found = word(4);
    const Index length = count();
    require(found == tag || (found == absent && length == 0));
    return length;
  }

  std::optional<DType> type() {
    constexpr std::array types{SLABFLOW_INT8,    SLABFLOW_BOOL,    SLABFLOW_INT16, SLABFLOW_INT32,
                               SLABFLOW_FLOAT32, SLABFLOW_FLOAT64, SLABFLOW_UINT8, SLABFLOW_UINT16,
                               SLABFLOW_UINT32,  SLABFLOW_INT64,   SLABFLOW_UINT64};
    constexpr uint64_t characters = 2;
    const uint64_t number = word(4);
    require(number >= 1 && number <= types.size());
    return number == characters ? std::nullopt : std::optional(types.at(number - 1));
  }

  std::map<std::string, Attribute> attributes() {
    std::map<std::string, Attribute> all;
    for (Index left = list_of(attribute_tag); left > 0; --left) {
      Attribute& attribute = all[name()];
      const std::optional<DType> dtype = type();
      const Index length = count();
      const std::string bytes = take(length * (dtype ? bytes_of(*dtype) : 1));
      if (!dtype) attribute.texts = {bytes.substr(0, bytes.find('\0'))};
      for (Index i = 0; dtype && i < std::min(length, most_numbers); ++i) {
        HostArray& number = attribute.numbers.emplace_back(*dtype, Coords{});
        bytes.copy(reinterpret_cast<char*>(number.data()), bytes_of(*dtype), i * bytes_of(*dtype));
        StoredType{*dtype, std::endian::native != std::endian::big}.to_native(number.data(), 1);
      }
    }
    return all;
  }

  Variable variable() {
    Variable own;
    own.name = name();
    const Index axes = count();
    require(axes <= 1024);
    for (Index axis = 0; axis < axes; ++axis) {
      const Index number = count();
      require(number < std::ssize(dimensions_) && (axis == 0 || dimensions_[number].second > 0));
      own.dimensions.push_back(dimensions_[number].first.substr(0, 256));
      own.shape.push_back(dimensions_[number].second);
    }
    own.has_records = axes > 0 && own.shape[0] == 0;
    own.attributes = attributes();
    own.dtype = type();
    // This size does not hold for large variables.
    word(version_ == 5 ? 8 : 4);
    own.offset = count(version_ == 1 ? 4 : 8);
    return own;
  }

  const File& file_;
  Index size_;
  std::string head_;
  Index at_ = 0;
  char version_ = 1;
  std::vector<std::pair<std::string, Index>> dimensions_;
};

}  // namespace

Header parse_header(const File& file) { return Parser(file).parse(); }

}  // namespace slabflow::netcdf3
