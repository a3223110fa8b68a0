#include "python/engine/arrays.hpp"

namespace slabflow::python {
namespace {

nb::dlpack::dtype code_of(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = [](nb::dlpack::dtype_code kind, DType type) {
    return nb::dlpack::dtype{static_cast<uint8_t>(kind), static_cast<uint8_t>(8 * bytes_of(type)), 1};
  };
  if (is_complex(dtype)) return code(Complex, dtype);
  return with_type(dtype, [](auto zero) { return nb::dtype<decltype(zero)>(); });
}

DType dtype_of_code(nb::dlpack::dtype code) {
  for (int number = 0; number < dtype_count; ++number) {
    if (code_of(static_cast<DType>(number)) == code) return static_cast<DType>(number);
  }
  refuse({}, "slabflow does not support this array's element type of {} bits; convert the array to float32 first",
         code.bits);
}

}  // namespace

std::optional<std::string> Description::key() const {
  const Annotation& own = array.annotation;
  std::string text = fmt::format("{} {} {} {}", describe(array.shape), name_of(array.dtype), name_of(array.real),
                                 static_cast<int>(array.holding) + 4 * static_cast<int>(own.is_coordinate));
  const auto add = [&](std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) text.append(1, '\0').append(part);
  };
  add({own.units, own.long_name, own.calendar});
  for (const Axis& axis : own.axes) {
    if (axis.listed || !axis.attributes.empty()) return std::nullopt;
    add({axis.name, axis.unit, axis.even ? fmt::format("{} {}", axis.even->origin, axis.even->spacing) : ""});
  }
  return text;
}

Description Description::of(const Node& node) {
  Description description{
      {node.dtype, node.domain.shape, BoundArray::Holding::whole_on_host, node.real, node.annotation}};
  description.is_constant = node.kind.is<Node::Constant>();
  for (int axis = 0; axis < node.domain.axes(); ++axis) description.is_open.push_back(node.domain.is_open(axis));
  for (Axis& axis : description.array.annotation.axes) {
    if (axis.picked_by >= 0) axis = axis.name_only();
  }
  return description;
}

Description Description::of(const Given& given) {
  const CallerArray array = caller_array(given);
  using enum BoundArray::Holding;
  Description description{{array.own.dtype, array.shape, array.on_device ? whole_on_device : whole_on_host}};
  description.array.annotation.axes.resize(given.ndim());
  description.is_open.resize(given.ndim());
  return description;
}

CallerArray caller_array(const Given& given) {
  if (given.ndim() > max_axes)
    refuse({}, "an array may have {} axes at most, but this one has {}", max_axes, given.ndim());
  const int device = given.device_type();
  const bool on_device = device == nb::device::cuda::value || device == nb::device::cuda_managed::value;
  if (!on_device && device != nb::device::cpu::value && device != nb::device::cuda_host::value)
    refuse({}, "an array must be in the memory of the host or of an NVIDIA GPU");
  const Coords shape(std::span(given.shape_ptr(), given.ndim()));
  const View view{static_cast<std::byte*>(const_cast<void*>(given.data())), dtype_of_code(given.dtype()),
                  Box::whole(shape), Coords(std::span(given.stride_ptr(), given.ndim()))};
  return {shape, {}, view, on_device && shape.product() > 0};
}

nb::object exported(const View& view, int gpu, std::shared_ptr<void> owner) {
  const Coords extents = view.box.shape();
  const std::vector<size_t> shape(extents.begin(), extents.end());
  const nb::capsule holder(new std::shared_ptr<void>(std::move(owner)),
                           [](void* held) noexcept { delete static_cast<std::shared_ptr<void>*>(held); });
  return nb::ndarray<nb::array_api>(view.data, shape.size(), shape.data(), holder, view.strides.data(),
                                    code_of(view.dtype),
                                    gpu == no_gpu ? nb::device::cpu::value : nb::device::cuda::value, std::max(gpu, 0))
      .cast(nb::rv_policy::reference);
}

nb::object exported(HostArray array) {
  const auto owner = std::make_shared<HostArray>(std::move(array));
  return exported(owner->view(), no_gpu, owner);
}

}  // namespace slabflow::python
