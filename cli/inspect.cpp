// slabflow inspect
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/annotation_json.hpp"
#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "core/base/text.hpp"
#include "io/formats.hpp"
#include "io/readers.hpp"

namespace slabflow::cli {
namespace {

using Json = nlohmann::ordered_json;

void print_json(const std::vector<Listing>& listings) {
  Json arrays = Json::array();
  for (const Listing& listing : listings) {
    arrays.push_back({{"path", listing.dataset},
                      {"shape", listing.shape},
                      {"dtype", listing.type},
                      {"chunks", listing.chunks},
                      {"compression", listing.compression},
                      {"note", listing.note},
                      {"problem", listing.problem}});
    add_annotation(listing.annotation, arrays.back());
  }
  fmt::print("{}\n", Json{{"arrays", arrays}}.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_text(const std::string& file, const std::vector<Listing>& listings) {
  std::vector<std::vector<std::string>> rows{{"path", "shape", "type", "chunks", "compression", "note"}};
  for (const Listing& listing : listings) {
    const std::string meaning = describe(listing.annotation);
    const std::string note = listing.note + (listing.note.empty() || meaning.empty() ? "" : "; ") + meaning;
    const bool is_scalar = listing.shape.empty() && !listing.type.empty();
    rows.push_back({listing.dataset.empty() ? file : listing.dataset,
                    is_scalar ? "scalar" : fmt::to_string(fmt::join(listing.shape, "x")), listing.type,
                    fmt::to_string(fmt::join(listing.chunks, "x")), listing.compression,
                    listing.problem.empty() ? note : "unreadable: " + listing.problem});
  }
  fmt::print("{}", table_of(rows));
}

}  // namespace

int inspect(const std::string& file, bool json) {
  const FileFormats formats;
  const std::vector<Listing> listings = list_arrays(file);
  for (const Listing& listing : listings) say(listing.remarks);
  if (json) print_json(listings);
  if (!json) print_text(file, listings);
  return done;
}

}  // namespace slabflow::cli
