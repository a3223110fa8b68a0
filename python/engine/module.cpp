// The module slabflow._engine. slabflow/_engine.pyi gives its types.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/base/version.hpp"
#include "core/formula/compile.hpp"
#include "core/load/manual.hpp"
#include "python/engine/session.hpp"

namespace slabflow::python {
namespace {

/// Messages may quote the bytes of a file, which need not be UTF-8.
nb::str text_of(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* type, const std::exception& error) {
    PyErr_SetObject(nb::module_::import_("slabflow.errors").attr(type).ptr(), text_of(error.what()).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const UserError& mistake) {
    raise("JobError", mistake);
  } catch (const AgreedError& error) {
    raise(error.is_mistake() ? "JobError" : "RunError", error);
  } catch (const Stopped&) {
    PyErr_SetString(PyExc_KeyboardInterrupt, "another rank has stopped the run");
  }
}

void set_coordinates(Axis& axis, const Given& values) {
  const CallerArray given = caller_array(values);
  if (given.shape.product() > most_coordinates) return;
  HostArray listed(given.own.dtype, given.shape);
  copy_on_host(given.own, listed.view());
  axis.listed = std::make_shared<HostArray>(std::move(listed));
}

void bind_description(nb::module_& module) {
  nb::class_<Description>(module, "Description")
      .def_prop_ro("dtype", [](const Description& self) { return name_of(self.array.dtype); })
      .def_prop_ro("shape",
                   [](const Description& self) {
                     std::vector<std::optional<Index>> shape(self.array.shape.begin(), self.array.shape.end());
                     for (size_t axis = 0; axis < shape.size(); ++axis) {
                       if (self.is_open[axis]) shape[axis].reset();
                     }
                     return shape;
                   })
      .def_prop_ro("key",
                   [](const Description& self) -> nb::object {
                     const std::optional<std::string> key = self.key();
                     if (!key) return nb::none();
                     return nb::bytes(key->data(), key->size());
                   })
      .def_ro("is_constant", &Description::is_constant)
      .def_prop_ro("dims",
                   [](const Description& self) {
                     nb::list names;
                     for (const Axis& axis : self.array.annotation.axes) names.append(text_of(axis.name));
                     return names;
                   })
      .def_prop_ro("attributes",
                   [](const Description& self) {
                     const Annotation& own = self.array.annotation;
                     return nb::make_tuple(text_of(own.units), text_of(own.long_name), text_of(own.calendar));
                   })
      .def("coordinates", [](const Description& self, int number) -> nb::object {
        const Axis& axis = self.array.annotation.axes.at(number);
        if (!axis.has_coordinates() || self.is_open[number]) return nb::none();
        nb::dict attributes;
        for (const auto& [name, value] : axis.attributes) attributes[text_of(name)] = text_of(value);
        if (!axis.unit.empty()) attributes["units"] = text_of(axis.unit);
        return nb::make_tuple(exported(axis.coordinates(self.array.shape[number])), attributes);
      });
}

void bind_held_array(nb::module_& module) {
  nb::class_<HeldArray>(module, "HeldArray")
      .def("__init__",
           [](HeldArray* self, const Given& given) {
             new (self) HeldArray{given, Description::of(given)};
           })
      .def_prop_ro("description", [](const HeldArray& self) { return self.description; })
      .def_prop_ro("gpu",
                   [](const HeldArray& self) {
                     const bool on_device = self.description.array.holding == BoundArray::Holding::whole_on_device;
                     return on_device ? std::optional(self.given.device_id()) : std::nullopt;
                   })
      .def("set_attributes",
           [](HeldArray& self, const std::string& units, const std::string& long_name, const std::string& calendar) {
             Annotation& own = self.description.array.annotation;
             std::tie(own.units, own.long_name, own.calendar) = std::tie(units, long_name, calendar);
           })
      .def("name_axis", [](HeldArray& self, int axis,
                           const std::string& name) { self.description.array.annotation.axes.at(axis).name = name; })
      .def("set_coordinates",
           [](HeldArray& self, int number, const Given& values, std::map<std::string, std::string> attributes) {
             Axis& axis = self.description.array.annotation.axes.at(number);
             axis.unit = attributes["units"];
             attributes.erase("units");
             axis.attributes = std::move(attributes);
             set_coordinates(axis, values);
           });
}

/// Each as (name, alias, help, result, least inputs, most inputs, options), and each option as (name, what it takes,
/// default, help, kind, whether it takes several values, choices).
nb::list schemas_in(const Registry& registry) {
  constexpr std::array kinds{"integer", "real", "flag", "choice", "axis", "array", "input", "text"};
  constexpr uint32_t several = SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_PER_END | SLABFLOW_OPTION_LIST;
  nb::list schemas;
  for (const OperationManual& manual : manuals_of(registry)) {
    nb::list options;
    for (const auto& [name, takes, fallback, help, option] : manual.options) {
      if (option == nullptr) continue;
      options.append(nb::make_tuple(name, text_of(takes), text_of(fallback), text_of(help), kinds.at(option->kind),
                                    (option->flags & several) != 0, option->choices != nullptr ? option->choices : ""));
    }
    const slabflow_operation* operation = registry.find(manual.name);
    schemas.append(nb::make_tuple(manual.name, manual.alias, text_of(manual.help), text_of(manual.result),
                                  operation != nullptr ? operation->min_inputs : 1,
                                  operation != nullptr ? operation->max_inputs : 1, options));
  }
  return schemas;
}

void bind_session(nb::module_& module) {
  nb::class_<RunRequest>(module, "RunRequest")
      .def(nb::init())
      .def_rw("file", &RunRequest::file)
      .def_rw("text", &RunRequest::text)
      .def_rw("settings", &RunRequest::settings)
      .def_rw("inputs", &RunRequest::inputs)
      .def_rw("keep", &RunRequest::keep)
      .def_rw("functions", &RunRequest::functions)
      .def_rw("backend", &RunRequest::backend)
      .def_rw("memory", &RunRequest::memory)
      .def_rw("threads", &RunRequest::threads)
      .def_rw("scratch", &RunRequest::scratch)
      .def_rw("force", &RunRequest::force)
      .def_rw("keeps_on_device", &RunRequest::keeps_on_device)
      .def_rw("is_self_contained", &RunRequest::is_self_contained)
      .def_rw("comm", &RunRequest::comm)
      .def_rw("on_progress", &RunRequest::on_progress);
  nb::class_<Session>(module, "Session")
      .def(nb::init<const std::string&>())
      .def("load_plugin", &Session::load_plugin)
      .def("schemas", [](Session& self) { return schemas_in(self.registry()); })
      .def("check", &Session::check)
      .def("run", &Session::run)
      .def("free_idle_buffers", &Session::free_idle_buffers);
}

}  // namespace
}  // namespace slabflow::python

NB_MODULE(_engine, module) {
  using namespace slabflow;
  // Arrays that a notebook still holds when it ends are no leaks.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::raise_in_python);
  python::bind_description(module);
  python::bind_held_array(module);
  python::bind_session(module);
  module.attr("version") = version;
  module.def("elementwise_functions", &formula::elementwise_functions);
}
