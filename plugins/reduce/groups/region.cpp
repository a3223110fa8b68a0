#include "plugins/reduce/groups/region.hpp"

#include <bit>

namespace slabflow {

void Region::keep(Parts parts) {
  parts_ = parts;
  moments_.resize(parts.order == 2 ? product_place(ndim_, 0) : parts.order * ndim_);
  weighted_.resize(parts.weighted_centroid ? ndim_ : 0);
  clear();
}

void Region::clear() {
  area_ = 0;
  first_.fill(highest<Index>);
  end_.fill(0);
  std::ranges::fill(moments_, 0);
  intensity_.clear();
  for (GrowingSum& sum : weighted_) sum.clear();
}

void Region::add_run(const Point& first, Index length) {
  const int last = ndim_ - 1;
  area_ += length;
  for (int axis = 0; parts_.bounds && axis <= last; ++axis) {
    first_[axis] = std::min(first_[axis], first[axis]);
    end_[axis] = std::max(end_[axis], first[axis] + (axis == last ? length : 1));
  }
  if (parts_.order == 0) return;
  // The sums of the steps from the first element, and of their squares.
  const Index steps = length * (length - 1) / 2;
  const Index squared_steps = steps * (2 * length - 1) / 3;
  for (int axis = 0; axis <= last; ++axis) {
    const __uint128_t sum = __uint128_t{static_cast<uint64_t>(first[axis])} * length + (axis == last ? steps : 0);
    moments_[axis] += sum;
    for (int other = 0; parts_.order == 2 && other <= axis; ++other)
      moments_[product_place(axis, other)] += sum * static_cast<uint64_t>(first[other]);
  }
  if (parts_.order == 2) moments_.back() += __uint128_t{static_cast<uint64_t>(first[last])} * steps + squared_steps;
}

void Region::set_to_row(const Tally::Parts& parts, const RowLayout& layout, const Index* row) {
  area_ = row[RowLayout::area];
  for (int axis = 0; parts_.bounds && axis < ndim_; ++axis) {
    first_[axis] = ~row[layout.bounds + 2 * axis];
    end_[axis] = row[layout.bounds + 2 * axis + 1];
  }
  std::copy_n(row + layout.moments, moments_.size(), moments_.begin());
  if (parts_.intensity) intensity_.add_row(parts, layout, row);
  for (size_t axis = 0; axis < weighted_.size(); ++axis)
    weighted_[axis].add_words(layout.weighted_layout, row + layout.weighted + axis * layout.weighted_layout.words());
}

// The first word has the parts. Moments take two words each only if one of them needs that.
void Region::pack(std::vector<Index>& words) {
  const bool is_wide = std::ranges::any_of(moments_, [](__uint128_t moment) { return moment >> 64 != 0; });
  words.insert(words.end(), {Index{std::bit_cast<uint32_t>(parts_)} << 1 | (is_wide ? 1 : 0), area_});
  for (int axis = 0; parts_.bounds && axis < ndim_; ++axis) words.insert(words.end(), {first_[axis], end_[axis]});
  for (const __uint128_t moment : moments_) {
    words.push_back(static_cast<Index>(moment));
    if (is_wide) words.push_back(static_cast<Index>(moment >> 64));
  }
  if (parts_.intensity) intensity_.pack(words);
  for (GrowingSum& sum : weighted_) sum.pack(words);
  clear();
}

void Region::merge(RowWords& words) {
  const auto next = [&] { return take_words(words, 1)[0]; };
  const Index head = next();
  if (std::bit_cast<uint32_t>(parts_) != head >> 1) keep(std::bit_cast<Parts>(static_cast<uint32_t>(head >> 1)));
  area_ += next();
  for (int axis = 0; parts_.bounds && axis < ndim_; ++axis) {
    first_[axis] = std::min(first_[axis], next());
    end_[axis] = std::max(end_[axis], next());
  }
  for (__uint128_t& moment : moments_) {
    moment += static_cast<uint64_t>(next());
    if ((head & 1) != 0) moment += __uint128_t{static_cast<uint64_t>(next())} << 64;
  }
  if (parts_.intensity) intensity_.merge(words);
  for (GrowingSum& sum : weighted_) sum.merge(words);
}

long double Region::covariance(int axis, int other) const {
  // Indices are first counted from the element before the centroid, which is exact and leaves nothing to cancel.
  const auto area = static_cast<__uint128_t>(area_);
  const __uint128_t rest = moments_[axis] % area;
  const __uint128_t other_rest = moments_[other] % area;
  const auto products = static_cast<__int128_t>(
      moments_[product_place(axis, other)] - moments_[axis] / area * moments_[other] - moments_[other] / area * rest);
  const auto mean = [&](auto sum) { return static_cast<long double>(sum) / area_; };
  return mean(products) - mean(rest) * mean(other_rest);
}

}  // namespace slabflow
