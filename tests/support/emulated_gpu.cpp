#include "tests/support/emulated_gpu.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "core/base/error.hpp"
#include "core/base/hash.hpp"
#include "core/base/text.hpp"
#include "core/comm/communicator.hpp"
#include "core/device/cpu.hpp"

namespace slabflow::test {

extern const slabflow_source emulation_headers[];

namespace {

namespace fs = std::filesystem;
using Entry = void(uint32_t blocks, const uint32_t* block, void** arguments, std::function<void()>& bound);

std::mutex emulation_mutex;
LaunchCounts launch_counts;

using Files = std::map<std::string, std::string>;

/// Gives a folder with these files, in which the compiler has run. Ranks and later runs find it ready.
fs::path built(const Files& files, const std::string& arguments) {
  const std::string sanitizer =
      environment("SLABFLOW_SANITIZE").value_or("").starts_with("address") ? "-fsanitize=address" : "";
  uint64_t hash = hash_of(sanitizer + arguments + SLABFLOW_HOST_COMPILER, 0);
  for (const auto& file : files) hash = hash_of(file.second, hash);
  fs::path ready = fs::temp_directory_path() / fmt::format("slabflow-emulated-{}/{:016x}", getuid(), hash);
  if (fs::exists(ready)) return ready;
  const fs::path folder = fmt::format("{}.{}", ready.string(), getpid());
  for (const auto& [name, text] : files) {
    fs::create_directories((folder / name).parent_path());
    std::ofstream(folder / name) << text;
  }
  const std::string command =
      fmt::format("cd '{}' && '{}' -std=c++20 -w -fPIC -fvisibility=hidden -ffp-contract=off -fwrapv {} {}",
                  folder.string(), SLABFLOW_HOST_COMPILER, sanitizer, arguments);
  if (std::system(command.c_str()) != 0) fail("the code in {} does not compile", folder.string());
  std::error_code another_was_first;
  fs::rename(folder, ready, another_was_first);
  fs::remove_all(folder);
  return ready;
}

Entry* compiled(const slabflow_launch& launch) {
  // Most of a kernel's time would go to the standard library's headers, so those are precompiled.
  static const fs::path emulation = built({{"cuda.hpp", emulation_headers[0].text}}, "cuda.hpp -o cuda.hpp.gch");
  Files files;
  for (const slabflow_source* header = launch.headers; header->name != nullptr; ++header)
    files[header->name] = header->text;
  files["kernel.cpp"] = fmt::format(
      "{}\nextern \"C\" __attribute__((visibility(\"default\"))) void run(uint32_t blocks, const "
      "uint32_t* block, void** arguments, std::function<void()>& bound) {{\n"
      "using namespace slabflow;\nbound = emulation::bound({}, blocks, {{block[0], block[1], 1}}, arguments);\n}}\n",
      launch.program, launch.entry);
  const fs::path library =
      built(files, fmt::format("-include '{}/cuda.hpp' -I. -shared kernel.cpp -o kernel.so", emulation.string())) /
      "kernel.so";
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  if (handle == nullptr) fail("{}", dlerror());
  return reinterpret_cast<Entry*>(dlsym(handle, "run"));
}

class EmulatedQueue : public CpuQueue {
 public:
  using CpuQueue::CpuQueue;

  void copy(const View& from, const View& to) override {
    submit([=] { copy_on_host(from, to); });
  }
  void fill(Index* words, Index count, Index value) override {
    submit([=] { std::fill_n(words, count, value); });
  }
  void fill_ghosts(const GhostFill& fill) override {
    submit([=] { fill_ghosts_on_host(fill); });
  }
  void upload(void* to, const void* from, Index bytes) override {
    finish();
    CpuQueue::upload(to, from, bytes);
  }
  void download(void* to, const void* from, Index bytes) override { upload(to, from, bytes); }
  void finish() override {
    if (recording_ != nullptr) fail("a graph cannot wait for the host");
  }

  void launch(const slabflow_launch& launch) override {
    std::function<void()> kernel;
    {
      static std::map<std::string, Entry*> entries;
      const std::lock_guard lock(emulation_mutex);
      Entry*& entry = entries[launch.program];
      if (entry == nullptr) entry = compiled(launch);
      entry(launch.grid[0], launch.threads, launch.arguments, kernel);
      launch_counts.fused += std::string_view(launch.entry) == "fused" ? 1 : 0;
    }
    submit([kernel] {
      const std::lock_guard lock(emulation_mutex);
      kernel();
    });
  }

  std::function<void()> record(const std::function<void()>& enqueue) override {
    std::vector<std::function<void()>> work;
    recording_ = &work;
    StickyError error;
    error.attempt(enqueue);
    recording_ = nullptr;
    if (error.failed()) return {};
    return [work] {
      ++launch_counts.replayed;
      for (const std::function<void()>& step : work) step();
    };
  }

 private:
  void submit(const std::function<void()>& work) { recording_ != nullptr ? recording_->push_back(work) : work(); }

  std::vector<std::function<void()>>* recording_ = nullptr;
};

struct EmulatedGpu : Device {
  bool is_gpu() const override { return true; }
  std::string name() const override { return "emulated GPU"; }
  int multiprocessors() const override { return 1; }
  int capability() const override { return 75; }
  std::unique_ptr<Queue> make_queue(Meter& meter, bool /*urgent*/) override {
    return std::make_unique<EmulatedQueue>(meter);
  }
};

}  // namespace

std::shared_ptr<Device> emulated_gpu() { return std::make_shared<EmulatedGpu>(); }
LaunchCounts emulated_launches() { return launch_counts; }

}  // namespace slabflow::test
