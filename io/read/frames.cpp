#include "io/read/frames.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "core/base/error.hpp"
#include "core/base/name_order.hpp"
#include "core/base/patterns.hpp"
#include "core/base/text.hpp"
#include "io/read/decoded_source.hpp"
#include "io/read/joined_axis.hpp"
#include "io/read/mosaic.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Remark, kind, place, text)

namespace {

using Json = nlohmann::json;

/// What one member tells the others of the files that it has opened.
std::string as_message(const SourceInfo& info, const Json& more = {}) {
  std::string bytes;
  Json::to_cbor(
      Json::array({std::vector(info.shape.begin(), info.shape.end()), std::vector(info.chunk.begin(), info.chunk.end()),
                   info.chunk_bytes, info.decoder_bytes, std::vector<std::string>(info.files.begin(), info.files.end()),
                   info.remarks, info.may_grow, info.differs_from_0_1_0, info.decoding_cost, more}),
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
  fields[7].get_to(info.differs_from_0_1_0);
  fields[8].get_to(info.decoding_cost);
  return info;
}

/// The files of a pattern come in the order of their names, and those of a list as it has them.
NameOrder list_files(const Opening& series, const Team& team) {
  const auto matches = [&](const std::string& pattern) {
    const auto list = [&](int member, int /*members*/) {
      return member == 0 ? fmt::to_string(fmt::join(files_matching(pattern), std::string(1, '\0'))) : "";
    };
    return NameOrder(is_pattern(pattern) ? split(team.divide(pattern, list)[0], '\0') : std::vector{pattern});
  };
  NameOrder order = matches(series.file);
  for (size_t i = 1; i < series.listed.size(); ++i)
    std::ranges::copy(matches(series.listed[i]).names, std::back_inserter(order.names));
  return order;
}

/// What the files of a series come to, as far as they have been opened.
struct Survey {
  std::vector<Index> lengths;  ///< of each along the axis that they are joined on
  bool are_alike = true;       ///< in their type and packing
  bool need_float64 = false;
  JoinedAnnotation annotation;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Survey, lengths, are_alike, need_float64, annotation)

/// The numbers are joined as they are stored, which is rarely meant if the files describe them differently.
void warn_of_differences(const Opening& pattern, const Annotation& first, int joined_axis, const JoinedAnnotation& all,
                         SourceInfo& info) {
  if (!all.have_one_unit)
    info.remark(Remark::Kind::warning, pattern.file,
                "the joined files state different units for their values, which are not converted");
  for (int axis = 0; axis < std::ssize(first.axes); ++axis) {
    if (axis == joined_axis || (all.differing_axes >> axis & 1) == 0 || !first.axes[axis].has_coordinates()) continue;
    info.remark(Remark::Kind::warning, pattern.file,
                fmt::format("the joined files have different coordinates along axis {}; their elements are joined by "
                            "position, and the axis gets no coordinates",
                            first.axes[axis].name.empty() ? std::to_string(axis) : first.axes[axis].name));
  }
}

SourceInfo info_of_series(const Opening& pattern, const NameOrder& order, const SourceInfo& first, int axis,
                          const Survey& survey) {
  std::vector<Index> lengths(first.shape.begin(), first.shape.end());
  if (!pattern.join) lengths.insert(lengths.begin(), 1);
  lengths[axis] = std::reduce(survey.lengths.begin(), survey.lengths.end());
  SourceInfo info = first;
  info.frame_shape = info.shape = at_location({pattern.file}, [&] { return checked_shape(lengths); });
  info.frame_shape[axis] = std::max<Index>(lengths[axis] / std::ssize(order.names), 1);
  info.files.clear();
  info.chunk_bytes = 0;
  info.frames = order.names;
  info.annotation = survey.annotation.of_whole(first.annotation, pattern.join ? axis : -1);
  if (!survey.are_alike) {
    if (!is_complex(info.dtype)) info.dtype = survey.need_float64 ? SLABFLOW_FLOAT64 : SLABFLOW_FLOAT32;
    info.packing = {};
    info.is_decoded = true;
  }
  if (pattern.join) warn_of_differences(pattern, first.annotation, axis, survey.annotation, info);
  if (order.negative) {
    info.differs_from_0_1_0 = true;
    info.remark(Remark::Kind::notice, pattern.file,
                fmt::format("the '-' in file names such as {} is read as a minus sign, so the stack goes from {} to {}",
                            *order.negative, order.names.front(), order.names.back()));
  }
  if (order.doubtful) {
    info.remark(
        Remark::Kind::warning, pattern.file,
        fmt::format("{} is stacked before {}, since the digits after a point count as a number of their own; if they "
                    "are decimals, rename the files so that all have the same number of digits after the point",
                    order.doubtful->front(), order.doubtful->back()));
  }
  return info;
}

void add_to_survey(const Opening& series, int axis, const SourceInfo& first, const SourceInfo& other, Survey& survey) {
  Coords shape = other.shape;
  if (series.join && shape.size() == first.shape.size()) shape[axis] = first.shape[axis];
  if (shape != first.shape || (!series.join && other.dtype != first.dtype)) {
    refuse({}, "{}, but {} is {} {} and {} is {} {}",
           series.join ? fmt::format("joined files may differ only along axis {}", axis)
                       : "the files of a stack must have the same shape and type",
           first.files.at(0).string(), describe(first.shape), name_of(first.dtype), other.files.at(0).string(),
           describe(other.shape), name_of(other.dtype));
  }
  if (other.dtype != first.dtype && (is_complex(first.dtype) || is_complex(other.dtype)))
    refuse({}, "joined files with complex numbers must have the same type, but {} is {} and {} is {}",
           first.files.at(0).string(), name_of(first.dtype), other.files.at(0).string(), name_of(other.dtype));
  Packing stated = other.packing;
  if (!series.join) stated.default_fill = first.packing.default_fill;
  survey.lengths.push_back(series.join ? other.shape[axis] : 1);
  survey.annotation.add_file(first.annotation, other.annotation, series.join ? axis : -1, survey.lengths.back());
  survey.are_alike = survey.are_alike && stated == first.packing && other.dtype == first.dtype &&
                     other.stored_as_half == first.stored_as_half;
  survey.need_float64 = survey.need_float64 || real_type_of(decoded_type(other, series.missing)) == SLABFLOW_FLOAT64;
}

}  // namespace

std::shared_ptr<Source> open_together(const Opening& opening, FileOpener open_file, const Team& team) {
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
  return may_grow ? resized(source, least, opening.cache) : source;
}

std::shared_ptr<Source> open_frames(const Opening& pattern, FileOpener open_file, const Team& team) {
  const NameOrder order = list_files(pattern, team);
  const Index count = std::ssize(order.names);
  const auto common = std::make_shared<Opening>(pattern);
  common->listed.clear();
  const auto opening_of = [common](const std::string& name, bool wants_axes = true) {
    Opening opening = *common;
    opening.wants_axes = wants_axes;
    opening.file = name;
    return opening;
  };
  const SourceInfo first = open_together(opening_of(order.names[0]), open_file, team)->info();
  const int axes = first.shape.size();
  if (pattern.join && (*pattern.join < -axes || *pattern.join >= axes))
    refuse({}, "'join' names axis {}, but {} has {}", *pattern.join, order.names[0], counted(axes, "axis", "axes"));
  const int named = first.annotation.axis_named(pattern.join_name);
  if (!pattern.join_name.empty() && named < 0)
    refuse({order.names[0]}, "{}", unknown_name("axis", pattern.join_name, first.annotation.names()));
  const auto axis = static_cast<int>(pattern.join && named < 0 ? (*pattern.join + axes) % axes : std::max(named, 0));

  const auto check_share = [&](int member, int members) {
    SourceInfo share;
    Survey survey;
    for (Index frame = count * member / members; frame < count * (member + 1) / members; ++frame) {
      const SourceInfo own = frame == 0 ? first : open_file(opening_of(order.names[frame]))->info();
      add_to_survey(pattern, axis, first, own, survey);
      share.include(own);
      if (own.chunk_bytes <= share.chunk_bytes) continue;
      share.chunk = own.chunk;
      share.chunk_bytes = own.chunk_bytes;
      share.decoding_cost = own.decoding_cost;
    }
    return as_message(share, survey);
  };
  const std::vector<std::string> shares = team.divide(pattern.file, check_share);
  Survey survey;
  for (const std::string& share : shares) {
    const Survey part = Json::from_cbor(share).back();
    survey.lengths.insert(survey.lengths.end(), part.lengths.begin(), part.lengths.end());
    survey.annotation.append(part.annotation);
    survey.are_alike = survey.are_alike && part.are_alike;
    survey.need_float64 = survey.need_float64 || part.need_float64;
  }

  const auto series =
      std::make_shared<Mosaic>(info_of_series(pattern, order, first, axis, survey), pattern.cache, std::nullopt, axis);
  const SourceInfo& info = series->info();
  const Box whole = Box::whole(info.shape);
  for (Index frame = 0, start = 0; frame < count; start += survey.lengths[frame++]) {
    const Index length = survey.lengths[frame];
    const auto open = [=, name = order.names[frame], decodes = info.is_decoded, dtype = info.dtype] {
      std::shared_ptr<Source> stored = open_file(opening_of(name, false));
      return decodes ? decoded(std::move(stored), common->missing, dtype) : stored;
    };
    series->add({whole.with_range(axis, start, start + length),
                 pattern.join ? whole.with_range(axis, 0, length) : Box::whole(first.shape), open});
  }
  const Mosaic::Piece any = pattern.join ? Mosaic::Piece{whole, whole, {}}
                                         : Mosaic::Piece{whole.with_range(0, 0, 1), Box::whole(first.shape), {}};
  for (const std::string& share : shares) series->include(any, info_in(share));
  return series;
}

}  // namespace slabflow
