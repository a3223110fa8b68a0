// histogram and otsu.
#pragma once

#include <optional>

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/binning.hpp"

namespace slabflow {

/// Counts in one round, after another that finds the range if none is given.
class Counting {
 public:
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  void merge(int round, int64_t* into, const int64_t* from) const;

 protected:
  /// With `whole_bins`, it takes as many bins as the range that it finds needs, and each holds equally many integers.
  Counting(const Request& request, Signature& signature, std::span<const double> range, bool whole_bins = false);
  static Option bins_option();

  /// The number of bins. With whole bins, it may use fewer.
  int bins() const { return bins_; }
  bool has_whole_bins() const { return whole_bins_; }
  bool finds_range(int round) const { return !given_ && round == 0; }
  /// The least and greatest finite element, from the state of the round that finds the range. Nothing if there is none.
  std::optional<std::array<double, 2>> found_range(const int64_t* claims) const;
  /// Ends the round that finds the range: the carry gets the range and its bins, which take too long to work out for
  /// each block.
  void settle_range(const Outcome& outcome) const;
  Binning binning(const int64_t* carry) const;

 private:
  Binning make_binning(double low, double high, int bins) const;
  Binning make_whole_binning(double low, double high) const;

  ReducedAxes axes_;
  DType dtype_;
  bool whole_bins_;
  int bins_;
  std::optional<Binning> given_;
};

class Histogram : public Counting {
 public:
  static Schema schema();
  Histogram(const Request& request, Signature& signature);
  void finish(const Outcome& outcome) const;
};

class Otsu : public Counting {
 public:
  struct OfOneSlice {};

  static Schema schema();
  Otsu(const Request& request, Signature& signature);
  /// It declares its state, but no result.
  Otsu(const Request& request, Signature& signature, OfOneSlice tag);
  void finish(const Outcome& outcome) const;
  using Counting::binning;
};

/// A block holds whole slices, and takes each through both rounds of an Otsu.
class OtsuOfSlices {
 public:
  static Schema schema();
  OtsuOfSlices(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  Otsu otsu_;
  ReducedAxes axes_;
  Index state_words_;
  Index carry_words_;
};

}  // namespace slabflow
