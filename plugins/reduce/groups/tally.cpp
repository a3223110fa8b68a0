#include "plugins/reduce/groups/tally.hpp"

#include "plugins/reduce/folding.hpp"

namespace slabflow {

void Tally::Parts::include(Fold fold) {
  extremes = extremes || fold == Fold::least || fold == Fold::greatest;
  sum = sum || fold <= Fold::std;
  squares = squares || fold == Fold::var || fold == Fold::std;
  values = values || fold == Fold::percentile;
}

void Tally::add_row(const Parts& parts, const RowLayout& layout, const Index* row) {
  count_ += row[layout.numbers];
  has_nan_ = has_nan_ || (row[layout.nans] != 0 && !parts.skip_nan);
  if (parts.extremes) {
    least_ = std::min<uint64_t>(least_, ~row[layout.extremes]);
    greatest_ = std::max<uint64_t>(greatest_, row[layout.extremes + 1]);
  }
  if (parts.sum) sum_.add_words(layout.sum_layout, row + layout.sum);
  if (parts.squares) squares_.add_words(layout.squares_layout, row + layout.squares);
}

// The first word has the count, and in its lowest three bits whether there are a NaN, extremes and values.
void Tally::pack(std::vector<Index>& words) {
  const bool has_extremes = least_ <= greatest_;
  words.push_back(count_ << 3 | (has_nan_ ? 1 : 0) | (has_extremes ? 2 : 0) | (values_.empty() ? 0 : 4));
  if (has_extremes) words.insert(words.end(), {static_cast<Index>(least_), static_cast<Index>(greatest_)});
  sum_.pack(words);
  squares_.pack(words);
  sort_values();
  if (!values_.empty()) words.push_back(std::ssize(values_));
  for (const Value& value : values_) words.insert(words.end(), {static_cast<Index>(value.key), value.count});
  clear();
}

void Tally::merge(RowWords& words) {
  const Index head = take_words(words, 1)[0];
  count_ += head >> 3;
  has_nan_ = has_nan_ || (head & 1) != 0;
  if ((head & 2) != 0) {
    const RowWords extremes = take_words(words, 2);
    least_ = std::min<uint64_t>(least_, extremes[0]);
    greatest_ = std::max<uint64_t>(greatest_, extremes[1]);
  }
  sum_.merge(words);
  squares_.merge(words);
  for (Index left = (head & 4) != 0 ? take_words(words, 1)[0] : 0; left > 0; --left) {
    const RowWords value = take_words(words, 2);
    values_.push_back({static_cast<uint64_t>(value[0]), value[1]});
  }
}

void Tally::clear() {
  count_ = 0;
  has_nan_ = false;
  least_ = highest<uint64_t>;
  greatest_ = 0;
  sum_.clear();
  squares_.clear();
  values_.clear();
}

void Tally::sort_values() {
  if (!std::ranges::is_sorted(values_, {}, &Value::key)) std::ranges::stable_sort(values_, {}, &Value::key);
  size_t distinct = 0;
  for (const Value& value : values_) {
    if (distinct > 0 && values_[distinct - 1].key == value.key) {
      values_[distinct - 1].count += value.count;
    } else {
      values_[distinct++] = value;
    }
  }
  values_.resize(distinct);
}

double Tally::percentile(double q, DType element) {
  sort_values();
  const auto value_at = [&](Index rank) {
    const Value* value = values_.data();
    while (rank >= value->count) rank -= value++->count;
    return with_type(element,
                     [&](auto zero) { return static_cast<double>(from_rank_key<decltype(zero)>(value->key)); });
  };
  const Straddle straddle(q, count_);
  return straddle.join(value_at(straddle.lower), value_at(straddle.upper));
}

void Tally::put(const FoldOptions& options, DType element, const Block& result, Index position) {
  const auto give = [&](auto value) { slabflow::put(result.data, result.dtype, position, value); };
  if (has_nan_ || count_ == 0) return give(has_nan_ ? quiet_nan<double>() : empty_result(options.fold));
  switch (options.fold) {
    case Fold::least:
    case Fold::greatest:
      return with_type(element, [&](auto zero) {
        static_cast<decltype(zero)*>(result.data)[position] =
            from_rank_key<decltype(zero)>(options.fold == Fold::least ? least_ : greatest_);
      });
    case Fold::percentile: return give(percentile(options.number, element));
    case Fold::sum:
    case Fold::mean: {
      const Index divisor = options.fold == Fold::mean ? count_ : 1;
      return give(result.dtype == SLABFLOW_FLOAT32 ? sum_.divided_by<float>(divisor)
                                                   : sum_.divided_by<double>(divisor));
    }
    case Fold::whole_sum: {
      const std::optional<int64_t> whole = sum_.finite_part().as_int64();
      if (!whole) throw std::overflow_error(Folding::overflow_message);
      return give(*whole);
    }
    default: {
      if (sum_.special()) return give(quiet_nan<double>());
      const long double variance = variance_of(count_, sum_.finite_part(), squares_.finite_part(), options.number);
      give(static_cast<double>(options.fold == Fold::var ? variance : std::sqrt(variance)));
    }
  }
}

DType result_type_of(Fold fold, const Array& input) {
  if (fold == Fold::least || fold == Fold::greatest) return input.dtype;
  return fold == Fold::whole_sum ? SLABFLOW_INT64 : input.real_dtype;
}

}  // namespace slabflow
