// percentile and median.
#pragma once

#include "plugins/reduce/folding.hpp"

namespace slabflow {

/// Long slices stream: each round counts one more digit of the keys of the two elements that straddle the percentile.
class Percentile {
 public:
  static Schema schema();
  Percentile(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  void finish(const Outcome& outcome) const;

 protected:
  Percentile(double q, const Request& request, Signature& signature);
  /// Adds a percentile with the operation's other options to its expansion.
  static int add_step(Signature& signature, Setting q);

 private:
  int key_bits() const { return static_cast<int>(8 * bytes_of(dtype_)); }
  int slice_words() const { return DigitRound::first_count_word + (2 << digit_bits_); }
  DigitRound digit_round(int round) const;
  void narrow(const DigitRound& round, const int64_t* state, RankSearch& search) const;
  double value_of(const RankSearch& search) const;

  ReducedAxes axes_;
  Folding folding_;
  DType dtype_;
  int digit_bits_;
};

struct Median : Percentile {
  static Schema schema();
  Median(const Request& request, Signature& signature);
};

}  // namespace slabflow
