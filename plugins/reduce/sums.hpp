// dot, sum, mean, var, std and norm.
#pragma once

#include <optional>

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/exact_sum.hpp"
#include "plugins/reduce/folding.hpp"
#include "slabflow/private/stencil.hpp"

namespace slabflow {

enum class Statistic { dot, sum, mean, var, std, norm };

/// A statistic of the exact sum of the terms, and of their squares. It is rounded when all have been added.
class Sums {
 public:
  static Schema schema_of(Statistic statistic);
  Sums(Statistic statistic, const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  static Index workspace_bytes(const Index* /*shape*/, bool /*on_gpu*/) { return Folding::workspace_bytes; }
  void finish(const Outcome& outcome) const;

 private:
  Index slice_words() const { return squares_word() + (squares_ ? squares_->words() : 0); }
  Index squares_word() const { return first_sum_word + (terms_ ? terms_->words() : 0); }
  void expand(Signature& signature) const;
  Folding folding() const;
  long double value_of(const int64_t* state) const;
  int64_t whole_value_of(const int64_t* state) const;

  Statistic statistic_;
  ReducedAxes axes_;
  DType result_;
  bool skip_nan_ = false;
  double ddof_ = 0;
  std::optional<SumLayout> terms_;
  std::optional<SumLayout> squares_;
  Accumulator accumulator_;
};

template <Statistic Which>
struct SumOf : Sums {
  static Schema schema() { return schema_of(Which); }
  SumOf(const Request& request, Signature& signature) : Sums(Which, request, signature) {}
};

}  // namespace slabflow
