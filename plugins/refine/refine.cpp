#include "plugins/refine/refine.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <sstream>

#include "slabflow/private/unstable.hpp"

namespace slabflow {
namespace {

constexpr double longest_edge = 1 << highest_level;

Rule rule_of(const Request& request) {
  const auto root = static_cast<uint64_t>(request.integer("root"));
  if (!std::has_single_bit(root))
    throw OptionError("root", "'root' must be a power of two, such as " + std::to_string(std::bit_floor(root)));
  if (!request.given("tolerance") && !request.given("tag"))
    throw std::invalid_argument("it needs 'tolerance' or 'tag' to decide which cells to split");
  return {request.given("tolerance") ? request.number("tolerance") : 0, request.given("tolerance"),
          static_cast<int32_t>(std::bit_width(static_cast<uint64_t>(request.integer("min_size"))) - 1),
          std::countr_zero(root)};
}

}  // namespace

Schema Refine::schema() {
  return {.name = "refine",
          .help =
              "Covers an array of 1 to 3 axes with an adaptive mesh (a binary tree, quadtree or octree), whose cells "
              "are small where the values vary.",
          .result_help =
              "A table with a row for each leaf, which is a cell that was not split: .origin is its first index, .size "
              "its edge length and .value its mean. .count is the number of leaves, and .error the greatest difference "
              "between an element and its leaf's value. The arrays .image and .level give each element its leaf's "
              "value and depth, and are made only if they are used.",
          .pattern = SLABFLOW_TILES,
          .options = {{.name = "tolerance",
                       .flags = SLABFLOW_OPTION_LATE,
                       .minimum = 0,
                       .help = "A cell splits if its maximum and minimum differ by more than this, or if it holds both "
                               "NaN and numbers."},
                      {.name = "tag",
                       .kind = SLABFLOW_OPTION_INPUT,
                       .help = "A bool array. A cell splits if it holds a true element."},
                      {.name = "root",
                       .kind = SLABFLOW_OPTION_INTEGER,
                       .default_text = "64",
                       .minimum = 1,
                       .maximum = longest_edge,
                       .help = "The edge length of the largest cells, in elements. It must be a power of two."},
                      {.name = "min_size",
                       .kind = SLABFLOW_OPTION_INTEGER,
                       .default_text = "1",
                       .minimum = 1,
                       .help = "Cells with this edge length or less are not split."},
                      {.name = "balance",
                       .kind = SLABFLOW_OPTION_FLAG,
                       .default_text = "false",
                       .help = "Splits further cells, as few as possible, until leaves that share a face differ in "
                               "edge length by a factor of 2 at most."},
                      {.name = "fields",
                       .kind = SLABFLOW_OPTION_INPUT,
                       .flags = SLABFLOW_OPTION_LIST,
                       .help = "Up to 9 more arrays of the input's shape. Each adds a column of its name, with its "
                               "mean on each leaf."}},
          .example = "{op: refine, input: volume, tolerance: 1, root: 16}"};
}

Refine::Refine(const Request& request, Signature& signature)
    : input_(request.input()),
      rule_(rule_of(request)),
      has_tags_(request.given("tag")),
      balances_(request.flag("balance")) {
  if (input_.ndim < 1 || input_.ndim > 3)
    throw std::invalid_argument("it takes an array of 1 to 3 axes, not " + std::to_string(input_.ndim) +
                                (input_.ndim > 3 ? "; use op: select to pick a part with fewer axes" : ""));
  if (request.given("tag") && request.input(1).dtype != SLABFLOW_BOOL) {
    throw OptionError("tag", std::string("'tag' must be a bool array, not ") + name_of(request.input(1).dtype) +
                                 "; make one with a comparison, such as a > 0");
  }
  signature.result(column_of(input_, SLABFLOW_INT64, true), "origin");
  signature.result(column_of(input_, SLABFLOW_INT64, false), "size");
  signature.result(column_of(input_, input_.real_dtype, false), "value");
  signature.result(SLABFLOW_INT64, "count");
  signature.result(SLABFLOW_FLOAT64, "error");
  signature.result(input_.real_dtype, "image");
  signature.result(SLABFLOW_UINT8, "level");
  slabflow_unstable_signature& tiles = unstable(signature);
  tiles.tile_edge = Index{1} << rule_.root_level;
  tiles.roles[leaf_origins] = tiles.roles[leaf_sizes] = tiles.roles[leaf_values] = SLABFLOW_COLUMN;
  tiles.roles[value_image] = tiles.roles[level_image] = SLABFLOW_DENSE;
  signature.state(refine_words, SLABFLOW_MERGE_CUSTOM);
  declare_fields(request, signature);
  // A split reaches no further than the roots around its own.
  for (int axis = 0; balances_ && axis < input_.ndim; ++axis) signature.reach(axis, tiles.tile_edge, tiles.tile_edge);
  tiles.lacks_cuda = balances_ || !field_types_.empty() ? 1 : 0;
}

void Refine::declare_fields(const Request& request, Signature& signature) {
  const slabflow_value& fields = request.value("fields");
  if (first_field + fields.count > SLABFLOW_MAX_RESULTS)
    throw OptionError("fields", "'fields' may list 9 arrays at most");
  std::vector<std::string> names{"origin", "size", "value", "count", "error", "image", "level"};
  for (const slabflow_value* field : std::span(fields.items, fields.count)) {
    std::string name = field->text;
    std::ranges::replace(name, '.', '_');
    if (std::ranges::count(names, name) > 0)
      throw OptionError("fields", "the field '" + name +
                                      "' has the name of another result of this step; copy the array to a step with "
                                      "another name, and list that");
    unstable(signature).roles[names.size()] = SLABFLOW_COLUMN;
    const DType real = field_types_.emplace_back(request.input(static_cast<int>(field->numbers[0])).real_dtype);
    signature.result(column_of(input_, real, false), names.emplace_back(name).c_str());
  }
}

Index Refine::workspace_bytes(const Index* shape, [[maybe_unused]] bool on_gpu) const {
  Triple extents{{1, 1, 1}};
  for (int axis = 0; axis < input_.ndim; ++axis)
    extents.at[axis + 3 - input_.ndim] = static_cast<int32_t>(std::max<Index>(shape[axis], 1));
#ifdef SLABFLOW_WITH_CUDA
  if (on_gpu) return gpu_workspace_bytes(extents);
#endif
  for (int axis = 0; balances_ && axis < input_.ndim; ++axis) {
    int32_t& extent = extents.at[axis + 3 - input_.ndim];
    extent =
        static_cast<int32_t>(std::clamp<Index>(input_.bound[axis], extent, extent + (Index{2} << rule_.root_level)));
  }
  return cpu_workspace_bytes(extents);
}

Leaves Refine::leaves_of(const Call& call) const {
  const slabflow_unstable_call& table = unstable(call);
  return {Tile::of(call.input()),
          has_tags_ ? Tile::of(call.input(1)) : Tile{},
          rule_,
          input_.real_dtype,
          table.dense_result,
          table.dense_result >= 0 ? Tile::of(call.output()) : Tile{},
          static_cast<int64_t*>(table.columns[leaf_origins]),
          static_cast<int64_t*>(table.columns[leaf_sizes]),
          table.columns[leaf_values],
          call->state};
}

Index Refine::roots_per_run(const Tile& tile) const {
  const CellGrid roots(tile.extents, rule_.root_level);
  Index count = 1;
  for (int axis = tile.first_unbroken_axis(); axis < 3; ++axis) count *= roots.counts.at[axis];
  return count;
}

void Refine::emit_runs(const Call& call, const std::function<Index(Index)>& first_leaf) const {
  const Tile tile = Tile::of(call.input());
  const CellGrid roots(tile.extents, rule_.root_level);
  const Index length = roots_per_run(tile);
  for (Index root = 0; root < roots.size(); root += length) {
    Triple corner = roots.cell_of(static_cast<int32_t>(root));
    for (int32_t& position : corner.at) position <<= rule_.root_level;
    unstable(call).emit(call->context, tile.flat_index(corner), first_leaf(root + length) - first_leaf(root));
  }
}

void Refine::merge(int /*round*/, int64_t* into, const int64_t* from) {
  into[error_word] = std::max(into[error_word], from[error_word]);
  for (int word = first_level_word; word < refine_words; ++word) into[word] += from[word];
}

void Refine::finish(const Outcome& outcome) const {
  const int64_t* by_level = outcome->state + first_level_word;
  const Index count = *outcome.result<Index>(leaf_count) =
      std::accumulate(by_level, by_level + rule_.root_level + 1, Index{0});
  const double error = *outcome.result<double>(greatest_error) = bits_as<double>(outcome->state[error_word]);
  if (count == 0) return;

  const Index row_bytes = (input_.ndim + 1) * Index{sizeof(Index)} + bytes_of(input_.real_dtype);
  const Index dense_bytes = element_count(input_.shape, input_.ndim) * bytes_of(input_.dtype);
  std::ostringstream line;
  line.precision(3);
  line << count << (count == 1 ? " leaf takes " : " leaves take ")
       << 100 * static_cast<double>(count * row_bytes) / static_cast<double>(dense_bytes)
       << "% of the array's bytes, with an error of " << error;
  outcome.note(line.str());
  line.str("");
  for (int level = rule_.root_level; level >= std::min(rule_.least_level, rule_.root_level); --level) {
    line << (level == rule_.root_level ? "leaves by edge: " : ", ") << by_level[level] << " of " << (Index{1} << level);
  }
  outcome.note(line.str());
}

}  // namespace slabflow
