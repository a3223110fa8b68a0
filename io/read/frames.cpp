#include "io/read/frames.hpp"

#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/name_order.hpp"
#include "core/base/patterns.hpp"
#include "core/base/text.hpp"
#include "io/read/mosaic.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Remark, kind, place, text)

namespace {

using Json = nlohmann::json;

/// What one member tells the others of the files that it has opened.
std::string as_message(const SourceInfo& info) {
  std::string bytes;
  Json::to_cbor(
      Json::array({std::vector(info.shape.begin(), info.shape.end()), std::vector(info.chunk.begin(), info.chunk.end()),
                   info.chunk_bytes, info.decoder_bytes, std::vector<std::string>(info.files.begin(), info.files.end()),
                   info.remarks, info.may_grow, info.is_corrected}),
      bytes);
  return bytes;
}

SourceInfo info_in(const std::string& message) {
  const Json fields = Json::from_cbor(message);
  SourceInfo info;
  info.shape = Coords(fields[0].get<std::vector<Index>>());
  info.chunk = Coords(fields[1].get<std::vector<Index>>());
  fields[2].get_to(info.chunk_bytes);
  fields[3].get_to(info.decoder_bytes);
  for (const Json& file : fields[4]) info.files.emplace_back(file.get<std::string>());
  fields[5].get_to(info.remarks);
  fields[6].get_to(info.may_grow);
  fields[7].get_to(info.is_corrected);
  return info;
}

NameOrder list_files(const std::string& pattern, const Team& team) {
  const auto list = [&](int member, int /*members*/) {
    return member == 0 ? fmt::to_string(fmt::join(files_matching(pattern), std::string(1, '\0'))) : "";
  };
  return NameOrder(split(team.divide(pattern, list)[0], '\0'));
}

SourceInfo info_of_stack(const Opening& pattern, const NameOrder& order, const SourceInfo& first) {
  std::vector<Index> lengths{std::ssize(order.names)};
  lengths.insert(lengths.end(), first.shape.begin(), first.shape.end());
  SourceInfo info = first;
  info.shape = at_location({pattern.file}, [&] { return checked_shape(lengths); });
  info.files.clear();
  info.chunk_bytes = 0;
  info.frames = order.names;
  if (order.negative) {
    info.is_corrected = true;
    info.remark(Remark::Kind::notice, pattern.file,
                fmt::format("'-' is taken for a sign, as in {}, so the stack goes from {} to {}", *order.negative,
                            order.names.front(), order.names.back()));
  }
  if (order.doubtful) {
    info.remark(
        Remark::Kind::warning, pattern.file,
        fmt::format("{} is stacked before {}, since the digits after a point count as a number of their own; if "
                    "they are decimals, give all names as many",
                    order.doubtful->front(), order.doubtful->back()));
  }
  return info;
}

void require_alike(const SourceInfo& first, const SourceInfo& other) {
  const std::array<std::string, 2> names{first.files.at(0), other.files.at(0)};
  if (other.shape != first.shape || other.dtype != first.dtype) {
    refuse({}, "the files of a stack must be alike, but {} is {} {} and {} is {} {}", names[0], describe(first.shape),
           name_of(first.dtype), names[1], describe(other.shape), name_of(other.dtype));
  }
  Packing stated = other.packing;
  stated.default_fill = first.packing.default_fill;
  if (stated != first.packing) {
    refuse({}, "{} and {} are packed with different scales, offsets or fill values; give each an input of its own",
           names[0], names[1]);
  }
}

}  // namespace

std::shared_ptr<Source> open_together(const Opening& opening, OpenFile open_file, const Team& team) {
  std::shared_ptr<Source> source = open_file(opening);
  Coords least = source->info().shape;
  bool may_grow = false;
  const auto tell = [&](int /*member*/, int /*members*/) {
    SourceInfo brief;
    brief.shape = least;
    brief.may_grow = source->info().may_grow;
    return as_message(brief);
  };
  for (const std::string& message : team.divide(opening.file + '\0' + opening.dataset, tell)) {
    const SourceInfo seen = info_in(message);
    may_grow = may_grow || seen.may_grow;
    for (int axis = 0; axis < std::min(least.size(), seen.shape.size()); ++axis)
      least[axis] = std::min(least[axis], seen.shape[axis]);
  }
  // A member that saw the least shape wraps its source too, because all must plan from the same description.
  return may_grow ? resized(std::move(source), least, opening.cache) : source;
}

std::shared_ptr<Source> open_frames(const Opening& pattern, OpenFile open_file, const Team& team) {
  const NameOrder order = list_files(pattern.file, team);
  const Index count = std::ssize(order.names);
  const auto opening_of = [&](Index frame) {
    Opening opening = pattern;
    opening.file = order.names[frame];
    return opening;
  };
  const SourceInfo first = open_together(opening_of(0), open_file, team)->info();
  const auto stack = std::make_shared<Mosaic>(info_of_stack(pattern, order, first), pattern.cache);
  const auto piece_of = [&](Index frame) {
    return Mosaic::Piece{Box::whole(stack->info().shape).with_range(0, frame, frame + 1), Box::whole(first.shape),
                         [opening = opening_of(frame), open_file] { return open_file(opening); }};
  };
  for (Index frame = 0; frame < count; ++frame) stack->add(piece_of(frame));

  const auto check_share = [&](int member, int members) {
    SourceInfo share;
    for (Index frame = count * member / members; frame < count * (member + 1) / members; ++frame) {
      const SourceInfo own = frame == 0 ? first : open_file(opening_of(frame))->info();
      require_alike(first, own);
      share.include(own);
      if (own.chunk_bytes <= share.chunk_bytes) continue;
      share.chunk = own.chunk;
      share.chunk_bytes = own.chunk_bytes;
    }
    return as_message(share);
  };
  for (const std::string& share : team.divide(pattern.file, check_share)) stack->include(piece_of(0), info_in(share));
  return stack;
}

}  // namespace slabflow
