#include "core/execute/cpu_fallback.hpp"

namespace slabflow {

View CpuFallback::room_for(const View& view) {
  return View::pitched(allocate(View::pitched_bytes(view.dtype, view.box.shape())), view.dtype, view.box);
}

View CpuFallback::bring(const View& on_device) {
  const View on_host = room_for(on_device);
  mover_.download(on_device, [&](const Box& piece, std::byte* dense) {
    copy_on_host(View::dense(dense, on_host.dtype, piece), on_host.at(piece));
  });
  return on_host;
}

void CpuFallback::send_back(const View& on_host, const View& on_device) {
  mover_.upload(on_device, [&](const Box& piece, std::byte* dense) {
    copy_on_host(on_host.at(piece), View::dense(dense, on_host.dtype, piece));
  });
}

}  // namespace slabflow
