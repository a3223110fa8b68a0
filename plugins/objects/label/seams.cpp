#include "plugins/objects/label/seams.hpp"

#include <bit>
#include <cstring>
#include <numeric>

#include "plugins/objects/label/disjoint_sets.hpp"
#include "plugins/objects/label/name_table.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

/// The first word of a row, which says what records follow it.
enum RowKind : Index { near_layer, far_layer, touching_pairs, members, renamings, object_values, object_numbers };

using Pair = std::array<Index, 2>;

/// A run in the padded layer at a seam.
struct LayerRun {
  uint32_t start;
  uint32_t length;
  Index name;
};

/// A component at a seam.
struct Member {
  Index name;
  Index top_level;  ///< of the highest group that has one of its seams inside
  Index object;     ///< the name of what it belongs to so far
  Index weight;     ///< of that object
};

/// Names with the same upper bits are numbered together.
constexpr int numbered_together_bits = 16;

/// Most rows of a labelling ask for numbers or give them. To keep those rows short, they hold only the lower bits of
/// each name and number.
struct Numbered {
  uint16_t name;
  uint16_t place;  ///< among the names that are numbered together
};

/// The words at the start of a request for numbers, and of its answer. The shuffle adds up the first words of the
/// requests, which gives each key the number of objects before it.
enum RequestHead { names_asked, asking_level, request_head };
enum AnswerHead { names_answered = 1, first_name, first_number, answer_head };

/// Makes room at the end of a row for records that are smaller than its words.
template <class Record>
std::byte* make_room(std::vector<Index>& row, Index count) {
  const size_t head = row.size();
  row.resize(head + ceil_div(count * Index{sizeof(Record)}, sizeof(Index)));
  return reinterpret_cast<std::byte*>(row.data() + head);
}

template <class Record>
Record record_at(const void* records, Index number) {
  Record record;
  std::memcpy(&record, static_cast<const Record*>(records) + number, sizeof(record));
  return record;
}

template <class Record>
void put_record(std::byte* records, Index number, Record record) {
  std::memcpy(records + number * sizeof(record), &record, sizeof(record));
}

void emit_records(RowEmitter& emitter, int shuffle, Index key, RowKind kind, const auto& records) {
  const std::span bytes = std::as_bytes(std::span(records));
  if (bytes.empty()) return;
  std::vector<Index> words(1 + bytes.size() / sizeof(Index), kind);
  std::memcpy(&words[1], bytes.data(), bytes.size());
  emitter.emit(shuffle, key, words);
}

/// Gives the records of a row, after any `earlier` ones.
template <class Record>
std::vector<Record> records_in(RowWords row, std::vector<Record> earlier = {}) {
  const size_t count = row.subspan(1).size_bytes() / sizeof(Record);
  earlier.resize(earlier.size() + count);
  std::memcpy(&earlier[earlier.size() - count], &row[1], count * sizeof(Record));
  return earlier;
}

template <class Record>
std::vector<Record> records_of(const KeyGroup& group, RowKind kind) {
  std::vector<Record> records;
  for (const RowWords row : group.rows) {
    if (row[0] == kind) records = records_in(row, std::move(records));
  }
  return records;
}

/// Calls visit(name, value) for each object that a group has been given a value for.
void for_each_value(const KeyGroup& group, const auto& visit) {
  for (const RowWords row : group.rows) {
    for (size_t i = 1; row[0] == object_values && i < row.size(); i += 2) visit(row[i], row[i + 1]);
    for (Index i = 0; row[0] == object_numbers && i < row[names_answered]; ++i) {
      const auto [name, place] = record_at<Numbered>(&row[answer_head], i);
      visit(row[first_name] + name, row[first_number] + place);
    }
  }
}

/// The level of the least group that holds both tiles.
int level_between(const Point& a, const Point& b) {
  uint64_t differing = 1;
  for (int axis = 0; axis < max_axes; ++axis) differing |= a[axis] ^ b[axis];
  return static_cast<int>(std::bit_width(differing));
}

}  // namespace

SeamMerge::SeamMerge(const Array& input, const Connectivity& connectivity, AxisFlags wraps, bool numbers)
    : connectivity_(connectivity),
      steps_(connectivity.steps()),
      wraps_(wraps),
      numbers_(numbers),
      tiling_(input, connectivity.axes) {
  for (int axis = 0; axis < input.ndim; ++axis) {
    const Index last_tile = std::max<Index>(input.bound[axis] - 1, 0) / tiling_.edges()[axis];
    if (connectivity.axes[axis]) levels_ = std::max(levels_, level_between({}, {last_tile}));
  }
}

std::optional<Point> SeamMerge::neighbour(const Point& tile, const Point& step) const {
  Point other{};
  for (int axis = 0; axis < tiling_.ndim(); ++axis) {
    const Index count = tiling_.counts()[axis];
    other[axis] = (tile[axis] + step[axis] + count) % count;
    if (other[axis] != tile[axis] + step[axis] && !wraps_[axis]) return std::nullopt;
  }
  return other;
}

Index SeamMerge::group_of(Point tile, int level) const {
  for (int axis = 0; axis < tiling_.ndim(); ++axis) tile[axis] >>= connectivity_.axes[axis] ? level : 0;
  return tiling_.number_of(tile);
}

Point SeamMerge::padded_shape(const Point& tile, const Point& step) const {
  Point shape = tiling_.extents_of(tile);
  for (int axis = 0; axis < tiling_.ndim(); ++axis) shape[axis] = step[axis] != 0 ? 1 : shape[axis] + 2;
  return shape;
}

void SeamMerge::emit_tile(const Point& tile, TileComponents& components, RowEmitter& emitter) const {
  const std::span<const Index> names = components.firsts();
  std::vector<uint8_t> top_levels(names.size());
  const Index step_count = std::ssize(steps_);
  for (Index i = 0; i < step_count && !names.empty(); ++i) {
    const Point& step = steps_[i];
    const std::optional<Point> other = neighbour(tile, step);
    if (!other) continue;
    const auto level = static_cast<uint8_t>(level_between(tile, *other));
    const Point shape = padded_shape(tile, step);
    std::vector<LayerRun> layer;
    components.for_each_run_facing(step, [&](Point at, Index length, uint32_t component) {
      for (int axis = 0; axis < tiling_.ndim(); ++axis) at[axis] = step[axis] != 0 ? 0 : at[axis] + 1;
      layer.push_back({static_cast<uint32_t>(flat_index(at, shape.data(), tiling_.ndim())),
                       static_cast<uint32_t>(length), names[component]});
      top_levels[component] = std::max(top_levels[component], level);
    });
    // A seam has the key of the tile from which the step across it leads forwards.
    const bool is_near = 2 * i >= step_count;
    const Index seam = tiling_.number_of(is_near ? tile : *other) * step_count + (is_near ? i : step_count - 1 - i);
    emit_records(emitter, seams, seam, is_near ? near_layer : far_layer, layer);
  }
  std::vector<Member> at_seams;
  std::vector<Index> complete;
  for (size_t i = 0; i < names.size(); ++i) {
    if (top_levels[i] > 0) at_seams.push_back({names[i], top_levels[i], names[i], components.values()[i]});
    if (top_levels[i] == 0 && numbers_) complete.push_back(names[i]);
  }
  emit_records(emitter, up(1), group_of(tile, 1), members, at_seams);
  ask_for_numbers(0, complete, emitter);
}

void SeamMerge::regroup(int shuffle, const KeyGroup& group, RowEmitter& later, Index& length) const {
  if (shuffle == seams) return match_layers(group, later);
  if (shuffle < numbering()) return join_group(shuffle, group, later);
  if (shuffle == numbering()) return give_numbers(group, later, length);
  hand_down(down(0) - shuffle, group, later);
}

void SeamMerge::match_layers(const KeyGroup& group, RowEmitter& later) const {
  if (group.rows.size() < 2) return;
  const int ndim = tiling_.ndim();
  const Point tile = point_at(group.key / std::ssize(steps_), tiling_.counts().data(), ndim);
  const Point& across = steps_[group.key % std::ssize(steps_)];
  const Point shape = padded_shape(tile, across);
  std::vector<Index> far_names(element_count(shape.data(), ndim), -1);
  for (const LayerRun& run : records_of<LayerRun>(group, far_layer))
    std::fill_n(&far_names[run.start], run.length, run.name);
  const std::vector<LayerRun> near_runs = records_of<LayerRun>(group, near_layer);

  std::vector<Pair> pairs;
  for (Point step : steps_) {
    bool crosses = true;
    for (int axis = 0; axis < ndim; ++axis)
      crosses = crosses && (across[axis] == 0 || std::exchange(step[axis], 0) == across[axis]);
    if (!crosses) continue;
    const Index shift = flat_index(step, shape.data(), ndim);
    for (const LayerRun& run : near_runs) {
      for (const Index name : std::span(far_names).subspan(run.start + shift, run.length)) {
        if (name >= 0 && (pairs.empty() || pairs.back() != Pair{run.name, name})) pairs.push_back({run.name, name});
      }
    }
  }
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  const int level = level_between(tile, *neighbour(tile, across));
  emit_records(later, up(level), group_of(tile, level), touching_pairs, pairs);
}

void SeamMerge::join_group(int level, const KeyGroup& group, RowEmitter& later) const {
  const std::vector<Member> all = records_of<Member>(group, members);
  // The objects of the level below are the parts of this one.
  std::vector<Pair> parts;  // name, and weight or in the end the name of its object
  NameTable part_of_object(all.size());
  NameTable part_of_member(all.size());
  std::vector<size_t> first_parts{0};
  for (const RowWords row : group.rows) {
    if (row[0] != members) continue;
    for (const Member& member : records_in<Member>(row)) {
      const Index part = part_of_object.insert(member.object, std::ssize(parts));
      if (part == std::ssize(parts)) parts.push_back({member.object, member.weight});
      part_of_member.insert(member.name, part);
    }
    first_parts.push_back(parts.size());
  }

  std::vector<uint32_t> parents(parts.size());
  std::iota(parents.begin(), parents.end(), 0);
  const DisjointSets sets{parents};
  const auto part_of = [&](Index name) { return static_cast<uint32_t>(part_of_member.at(name)); };
  for (const auto& [a, b] : records_of<Pair>(group, touching_pairs)) sets.join(part_of(a), part_of(b));
  // The root of a set takes the least name in it, and the sum of its weights.
  std::vector<Pair> objects = parts;
  for (uint32_t part = 0; part < parts.size(); ++part) {
    const uint32_t root = sets.root_of(part);
    if (root != part) objects[root] = {std::min(objects[root][0], parts[part][0]), objects[root][1] + parts[part][1]};
  }

  std::vector<Member> going_up;
  std::vector<bool> goes_up(parts.size());
  for (const Member& member : all) {
    if (member.top_level <= level) continue;
    const uint32_t root = sets.root_of(part_of(member.name));
    going_up.push_back({member.name, member.top_level, objects[root][0], objects[root][1]});
    goes_up[root] = true;
  }
  emit_records(later, up(level + 1), group_of(tiling_.tile_holding(all.at(0).name), level + 1), members, going_up);
  std::vector<Pair> complete;
  std::vector<Index> names;
  for (uint32_t part = 0; part < parts.size(); ++part) {
    if (parents[part] == part && !goes_up[part]) names.push_back(complete.emplace_back(objects[part])[0]);
    parts[part][1] = objects[sets.root_of(part)][0];
  }
  std::ranges::sort(names);
  if (numbers_) ask_for_numbers(level, names, later);
  if (!numbers_) emit_records(later, down(level), group.key, object_values, complete);
  if (!later.used()[0]) return;
  // Each group of the level below sent its members in one row, and gets its renamings in one.
  for (size_t i = 0; i + 1 < first_parts.size(); ++i) {
    emit_records(later, down(level), group.key, renamings,
                 std::span(parts).subspan(first_parts[i], first_parts[i + 1] - first_parts[i]));
  }
}

void SeamMerge::ask_for_numbers(int level, std::span<const Index> names, RowEmitter& later) const {
  std::vector<Index> request;
  for (auto first = names.begin(); first != names.end();) {
    const Index key = *first >> numbered_together_bits;
    const auto end = std::lower_bound(first, names.end(), (key + 1) << numbered_together_bits);
    request = {end - first, level};
    const Index sent = later.used()[0] ? end - first : 0;
    std::byte* records = make_room<uint16_t>(request, sent);
    for (Index i = 0; i < sent; ++i) put_record(records, i, static_cast<uint16_t>(first[i]));
    later.emit(numbering(), key, request);
    first = end;
  }
}

void SeamMerge::give_numbers(const KeyGroup& group, RowEmitter& later, Index& count) const {
  Index total = group.before;
  for (const RowWords request : group.rows) total += request[names_asked];
  count = std::max(count, total);
  if (!later.used()[0]) return;
  // Each name sets a bit, and its place is the number of bits before that.
  std::array<uint64_t, (1 << numbered_together_bits) / 64> bits{};
  for (const RowWords request : group.rows) {
    for (Index i = 0; i < request[names_asked]; ++i) {
      const auto name = record_at<uint16_t>(&request[request_head], i);
      bits[name / 64] |= uint64_t{1} << name % 64;
    }
  }
  std::array<int, bits.size()> before_word{};
  std::transform_exclusive_scan(bits.begin(), bits.end(), before_word.begin(), 0, std::plus(),
                                [](uint64_t word) { return std::popcount(word); });
  const Index upper_bits = group.key << numbered_together_bits;
  std::vector<Index> answer;
  for (const RowWords request : group.rows) {
    answer = {object_numbers, request[names_asked], upper_bits, group.before + 1};
    std::byte* records = make_room<Numbered>(answer, request[names_asked]);
    vectorized([&] {
      for (Index i = 0; i < request[names_asked]; ++i) {
        const auto name = record_at<uint16_t>(&request[request_head], i);
        const int place = before_word[name / 64] + std::popcount(bits[name / 64] << (63 - name % 64)) - 1;
        put_record(records, i, Numbered{name, static_cast<uint16_t>(place)});
      }
    });
    const auto level = static_cast<int>(request[asking_level]);
    const Point tile = tiling_.tile_holding(upper_bits + record_at<uint16_t>(&request[request_head], 0));
    later.emit(down(level), group_of(tile, level), answer);
  }
}

void SeamMerge::hand_down(int level, const KeyGroup& group, RowEmitter& later) const {
  std::vector<Pair> values;
  for_each_value(group, [&](Index object, Index value) { values.push_back({object, value}); });
  NameTable value_of(values.size());
  for (const auto& [object, value] : values) value_of.insert(object, value);
  for (const RowWords row : group.rows) {
    if (row[0] != renamings) continue;
    std::vector<Pair> parts = records_in<Pair>(row);
    for (Pair& part : parts) part[1] = value_of.at(part[1]);
    emit_records(later, down(level - 1), group_of(tiling_.tile_holding(parts[0][0]), level - 1), object_values, parts);
  }
}

void SeamMerge::read_values(const Point& tile, TileComponents& components, const RowReader& reader) const {
  const std::span<const Index> names = components.firsts();
  reader.for_each({tiling_.number_of(tile), tiling_.number_of(tile) + 1}, [&](const KeyGroup& group) {
    auto next = names.begin();
    for_each_value(group, [&](Index name, Index value) {
      if (next == names.end() || *next != name) next = std::ranges::lower_bound(names, name);
      if (next == names.end() || *next != name)
        throw std::runtime_error(
            "its input gave other values when it was read again; an input file must not change during the run");
      components.values()[next++ - names.begin()] = value;
    });
  });
}

}  // namespace slabflow
