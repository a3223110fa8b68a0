#include "io/framed_sink.hpp"

namespace slabflow {

void FramedSink::begin(int entry, const SavedArray& array) {
  Frame frame;
  comm_.on_first_rank([&] { frame = framer_(array); });
  const Index start = std::ssize(frame.head);
  elements().place(entry, array, start);
  elements().put_once(-1, frame.head, 0);
  elements().put_once(-2, frame.tail, start + array.shape.product() * bytes_of(array.dtype));
}

}  // namespace slabflow
