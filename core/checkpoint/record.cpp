// A record is a line with its format's version and a hash of the rest, and then CBOR.
#include "core/checkpoint/record.hpp"

#include <nlohmann/json.hpp>

#include "core/base/hash.hpp"
#include "core/base/text.hpp"

namespace slabflow {
namespace {

using Json = nlohmann::json;
constexpr int format_version = 1;
constexpr std::string_view magic = "slabflow checkpoint ";

template <class Elements>
Json binary_of(const Elements& elements) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(elements.data());
  return Json::binary({bytes, bytes + elements.size() * sizeof(elements[0])});
}

template <class Elements>
void read_binary(const Json& json, Elements& elements) {
  const Json::binary_t& bytes = json.get_binary();
  elements.resize(bytes.size() / sizeof(elements[0]));
  std::copy_n(bytes.begin(), elements.size() * sizeof(elements[0]), reinterpret_cast<uint8_t*>(elements.data()));
}

std::string sealed(const Json& json) {
  std::string body;
  Json::to_cbor(json, body);
  return fmt::format("{}{} {:016x}\n", magic, format_version, hash_of(body)) + body;
}

template <class T>
T unsealed(std::string_view bytes) {
  const size_t line_end = std::min(bytes.find('\n'), bytes.size());
  const std::vector<std::string> words = split(bytes.substr(0, line_end), ' ');
  if (!bytes.starts_with(magic) || words.size() != 4 || line_end == bytes.size()) refuse({}, "it is damaged");
  if (words[2] != std::to_string(format_version))
    refuse({}, "it has format {}, and this slabflow reads format {}", excerpt(words[2]), format_version);
  bytes.remove_prefix(line_end + 1);
  if (words[3] != fmt::format("{:016x}", hash_of(bytes))) refuse({}, "it is damaged");
  return Json::from_cbor(bytes).get<T>();
}

}  // namespace

void to_json(Json& json, const Box& box) {
  json = Json::array({std::vector(box.lo.begin(), box.lo.end()), std::vector(box.hi.begin(), box.hi.end())});
}
void from_json(const Json& json, Box& box) {
  box = {Coords(json.at(0).get<std::vector<Index>>()), Coords(json.at(1).get<std::vector<Index>>())};
}

void to_json(Json& json, const HostArray& scalar) { json = Json::array({name_of(scalar.dtype()), scalar.words()}); }
void from_json(const Json& json, HostArray& scalar) {
  scalar = HostArray(parse_dtype(json.at(0).get<std::string>()), {});
  json.at(1).get_to(scalar.words());
}

void to_json(Json& json, const OutputProgress& output) {
  json = {{"sink", binary_of(output.sink)}, {"bytes", output.bytes}, {"mark", output.mark}};
}
void from_json(const Json& json, OutputProgress& output) {
  read_binary(json.at("sink"), output.sink);
  json.at("bytes").get_to(output.bytes);
  output.mark = json.value("mark", "");
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Identity, job, files, backend)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SavedPart, file, box)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RootProgress, done, complete, words, rows, has_rows, row_count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoopProgress::State, words, parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LoopProgress, rounds, finished, converged, states, records)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Record, identity, force, serial, share, roots, loops, outputs,
                                                is_corrected)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stamp, identity, force, file, scalars)

std::string encode(const Record& record) { return sealed(record); }
std::string encode(const Stamp& stamp) { return sealed(stamp); }
Record decode_record(std::string_view bytes) { return unsealed<Record>(bytes); }
Stamp decode_stamp(std::string_view bytes) { return unsealed<Stamp>(bytes); }

}  // namespace slabflow
