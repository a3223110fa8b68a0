#include "cluster/probe/machine_file.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

using Json = nlohmann::ordered_json;

struct Rate {
  const char* section;
  const char* name;
  double MachineModel::*member;
};

constexpr const char* each_time = "seconds";
constexpr const char* each_byte = "seconds_per_byte";
constexpr std::array rates{Rate{each_time, "start", &MachineModel::start},
                           Rate{each_time, "sweep", &MachineModel::sweep},
                           Rate{each_time, "launch", &MachineModel::launch},
                           Rate{each_time, "message", &MachineModel::message},
                           Rate{each_time, "collective", &MachineModel::collective},
                           Rate{each_byte, "memory", &MachineModel::memory},
                           Rate{each_byte, "bus", &MachineModel::bus},
                           Rate{each_byte, "network", &MachineModel::network},
                           Rate{each_byte, "copy", &MachineModel::copy},
                           Rate{each_byte, "decode", &MachineModel::decode},
                           Rate{each_byte, "encode", &MachineModel::encode},
                           Rate{each_byte, "read", &MachineModel::read},
                           Rate{each_byte, "write", &MachineModel::write},
                           Rate{each_byte, "spill", &MachineModel::spill},
                           Rate{"shares", "lone_thread", &MachineModel::lone_thread}};

double number_in(const Json& map, const char* name, double least, double most) {
  const Json& value = map.at(name);
  if (!value.is_number() || value < least || value > most)
    refuse({}, "'{}' must be a number from {} to {}, not {}", name, least, most, excerpt(value.dump()));
  return value;
}

MachineModel model_in(const Json& file, const std::string& name) {
  constexpr double most_bytes = 0x1p50;
  constexpr double most_seconds = 1000;
  if (file.at("format") != 1) refuse({}, "this slabflow reads machine files of format 1");
  MachineModel machine{name,
                       file.at("hardware"),
                       static_cast<int>(number_in(file, "cores", 1, 1 << 12)),
                       static_cast<int>(number_in(file, "gpus", 0, 1 << 12)),
                       static_cast<Index>(number_in(file, "host_bytes", 1, most_bytes)),
                       static_cast<Index>(number_in(file, "device_bytes", 0, most_bytes)),
                       file.at("device_messages")};
  for (const Rate& rate : rates) machine.*rate.member = number_in(file.at(rate.section), rate.name, 0, most_seconds);
  machine.lone_thread = std::min(machine.lone_thread, 1.0);
  for (const auto& [operation, kernel] : file.at("kernels").items())
    machine.kernels[operation] = {number_in(kernel, "seconds", 0, most_seconds), number_in(kernel, "growth", 0, 2)};
  machine.assumed = file.at("assumed");
  return machine;
}

}  // namespace

MachineModel read_machine(const std::string& name, bool on_gpu) {
  const std::string wanted = name.empty() ? environment("SLABFLOW_MACHINE").value_or("") : name;
  if (wanted.empty()) return MachineModel::typical(on_gpu);
  std::vector<std::string> names;
  for (const MachineModel& machine : MachineModel::built_in()) {
    if (names.emplace_back(machine.name) == wanted) return machine;
  }
  std::ifstream file(wanted);
  if (!file || std::filesystem::is_directory(wanted))
    refuse({wanted}, "there is no such machine file, and the built-in machines are {}", fmt::join(names, " and "));
  try {
    return at_location({wanted}, [&] { return model_in(Json::parse(file), wanted); });
  } catch (const Json::exception& error) {
    refuse({wanted}, "this is no machine file as slabflow probe writes them: {}", error.what());
  }
}

std::string as_json(const MachineModel& machine) {
  Json file{{"format", 1},
            {"hardware", machine.hardware},
            {"cores", machine.cores},
            {"gpus", machine.gpus},
            {"host_bytes", machine.host_bytes},
            {"device_bytes", machine.device_bytes},
            {"device_messages", machine.device_messages}};
  for (const Rate& rate : rates) file[rate.section][rate.name] = machine.*rate.member;
  for (const auto& [name, kernel] : machine.kernels)
    file["kernels"][name] = {{"seconds", kernel.seconds}, {"growth", kernel.growth}};
  file["assumed"] = machine.assumed;
  return file.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Resources resources_on(const MachineModel& machine, int ranks, const MachineOptions& wishes) {
  Resources resources = machine.resources_for(ranks);
  if (wishes.backend != Backend::automatic && resources.on_gpu != (wishes.backend == Backend::cuda))
    refuse({machine.name}, "this is a model of the back end {}; probe with --backend {} for the other",
           backend_name(resources.on_gpu), backend_name(!resources.on_gpu));
  resources.threads = wishes.threads.value_or(resources.threads);
  if (wishes.memory) resources.host_bytes = *wishes.memory;
  if (wishes.memory) resources.device_bytes = std::min(resources.device_bytes, *wishes.memory);
  return resources;
}

double* rate_named(MachineModel& machine, std::string_view name) {
  const auto* rate = std::ranges::find(rates, name, &Rate::name);
  return rate == rates.end() ? nullptr : &(machine.*rate->member);
}

std::string describe_seconds(double seconds) {
  if (seconds < 100) return fmt::format("{:.3g} s", seconds);
  const auto minutes = convert<Index>(seconds / 60);
  return minutes < 60 ? fmt::format("{} min", minutes) : fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

}  // namespace slabflow::cluster
