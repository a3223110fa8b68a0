#include "io/framed_sink.hpp"

namespace slabflow {

void FramedSink::begin(int entry, const SavedArray& array) {
  Frame frame;
  comm_.on_first_rank([&] { frame = framer_(array); });
  const Index start = std::ssize(frame.head);
  file_.place(entry, array, start);
  file_.put_once(-1, frame.head, 0);
  file_.put_once(-2, frame.tail, start + array.shape.product() * bytes_of(array.dtype));
}

void FramedSink::put(int entry, const SavedArray& array, const HostArray& value, uint64_t /*checksum*/) {
  begin(entry, array);
  file_.put_whole(entry, value);
}

}  // namespace slabflow
