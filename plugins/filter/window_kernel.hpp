// Writes and launches the CUDA kernel of a window, as straight-line code that keeps the window in registers.
#pragma once

#include <map>

#include "plugins/filter/arithmetic.hpp"
#include "plugins/filter/buffers.hpp"
#include "plugins/filter/window.cuh"
#include "slabflow/private/text.hpp"

namespace slabflow {

/// What the threads of a kernel do. Its code sees the types In, Sum and Out, `grid`, `site` and `parameters`.
struct WindowShape {
  int axes = 0;
  DType input = SLABFLOW_BOOL;
  DType sum = SLABFLOW_BOOL;
  DType output = SLABFLOW_BOOL;
  Reading reading = Reading::whole;
  Reach reach{};
  int width = group_size;  ///< columns of a thread
  /// Unless it is -1, a thread slides down this axis, and its code sees each row of the input once.
  int slide_axis = -1;
  /// A thread that does not slide makes this many rows along each axis but the last.
  Offset rows{1, 1, 1, 1, 1, 1};
  std::string parameters = "Values<int, 1>";  ///< their type
  int registers = 64;                         ///< about what a thread needs
};

class WindowKernel {
 public:
  explicit WindowKernel(WindowShape shape) : shape_(std::move(shape)) {}

  const WindowShape& shape() const { return shape_; }
  /// The offset of a thread's column.
  Offset column(int number) const;

  /// The name of an element in the type Sum, counted from the thread's first. Along a slide axis the offset is 0.
  std::string element(const Offset& offset);
  /// Names a value of the type Sum.
  std::string let(const std::string& expression);
  /// Names a value of the type Sum that lasts from row to row.
  std::string carried();
  void statement(const std::string& text) { append(step_, text, "\n"); }
  /// The name of the earlier chains' result for a column.
  std::string earlier(int column);
  /// Stores a value for each column. A sliding thread stores the row whose window has just ended.
  void store(const std::vector<std::string>& values, const Offset& row = {});

  void launch(const Call& call, const Block& input, const Block& output, const void* parameters,
              const Block* earlier = nullptr) const;

 private:
  /// What the blocks of a call decide about the code.
  struct Variant {
    bool vector_in;
    bool vector_out;
    bool vector_earlier;
    bool staged;
  };

  std::string row_pointer(const Offset& row);
  std::string slide(bool staged) const;
  std::string source(const Variant& variant) const;
  WindowGrid grid_for(const Call& call, const Block& input, const Block& output) const;

  WindowShape shape_;
  std::string setup_;
  std::string step_;
  bool reads_earlier_ = false;
  int names_ = 0;
  std::map<Offset, std::string> rows_;
  std::map<Offset, std::string> loads_;
  std::map<Offset, std::string> elements_;
};

/// The type in which a GPU computes with elements of this type. Its registers have at least 32 bits.
inline DType register_type_of(DType dtype) { return bytes_of(dtype) < 4 ? SLABFLOW_INT32 : dtype; }

/// Spells a value of one of the enums in arithmetic.hpp as a template argument, such as `Join(2)`.
template <class Enum>
std::string spelled(const char* type, Enum value) {
  return joined(type, "(", static_cast<int>(value), ")");
}

}  // namespace slabflow
