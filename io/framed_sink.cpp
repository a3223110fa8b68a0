#include "io/framed_sink.hpp"

namespace slabflow {

void FramedSink::begin(int entry, const SavedArray& array) {
  Frame frame;
  comm_.on_first_rank([&] { frame = framer_(array); });
  const Index start = std::ssize(frame.head);
  elements().place(entry, array, start);
  elements().put_frame(frame.head, frame.tail, start + array.shape.product() * bytes_of(array.dtype));
}

}  // namespace slabflow
