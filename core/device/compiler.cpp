#include "core/device/compiler.hpp"

#include <cuda.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <unistd.h>
#include <xxhash.h>

#include <fstream>
#include <random>

#include <sys/file.h>
#include <thread>
#include "core/base/file.hpp"
#include "core/base/text.hpp"
#include "core/device/shared_library.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;

/// Without contraction, bits do not depend on what the compiler chooses to fuse.
constexpr std::array fixed_options{"-std=c++20", "-fmad=false", "-default-device", "-device-int128"};

std::vector<std::string> nvrtc_paths() {
  const std::string name = fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000);
  std::vector<std::string> paths{name, SLABFLOW_CUDA_LIBRARY_FOLDER "/" + name};
  if (const auto home = environment("CUDA_HOME"))
    paths.insert(paths.end(), {*home + "/lib64/" + name, *home + "/lib/" + name});
  return paths;
}

struct Nvrtc {
  SharedLibrary library{nvrtc_paths(), "load the CUDA toolkit's module, or set CUDA_HOME"};
  SLABFLOW_IMPORT(nvrtcGetNumSupportedArchs);
  SLABFLOW_IMPORT(nvrtcGetSupportedArchs);
  SLABFLOW_IMPORT(nvrtcCreateProgram);
  SLABFLOW_IMPORT(nvrtcDestroyProgram);
  SLABFLOW_IMPORT(nvrtcCompileProgram);
  SLABFLOW_IMPORT(nvrtcGetProgramLogSize);
  SLABFLOW_IMPORT(nvrtcGetProgramLog);
  SLABFLOW_IMPORT(nvrtcGetCUBINSize);
  SLABFLOW_IMPORT(nvrtcGetCUBIN);
  SLABFLOW_IMPORT(nvrtcGetPTXSize);
  SLABFLOW_IMPORT(nvrtcGetPTX);
  SLABFLOW_IMPORT(nvrtcVersion);
  /// NVRTC loads this by its bare name, which the loader finds beside NVRTC only if it is loaded already.
  SharedLibrary builtins{builtins_paths(), "it belongs beside NVRTC, so this CUDA toolkit is incomplete"};

  std::vector<std::string> builtins_paths() const {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    return {library.path().parent_path() / name, fs::weakly_canonical(library.path()).parent_path() / name, name};
  }
};

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail("NVRTC failed with status {}", static_cast<int>(result));
}

template <class GetSize, class Get>
std::string text_from(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string text(size, '\0');
  check(get(program, text.data()));
  return text;
}

std::string compile(const slabflow_launch& launch, int capability) {
  static const Nvrtc nvrtc;
  int count = 0;
  check(nvrtc.nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtc.nvrtcGetSupportedArchs(known.data()));
  // For a GPU newer than the toolkit, the driver finishes the work.
  const bool native = std::ranges::count(known, capability) > 0;
  std::erase_if(known, [&](int other) { return other > capability; });
  if (known.empty()) fail("this CUDA toolkit cannot compile for sm_{}", capability);
  const std::string target = fmt::format("-arch={}_{}", native ? "sm" : "compute", known.back());

  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const slabflow_source* header = launch.headers; header != nullptr && header->name != nullptr; ++header) {
    names.push_back(header->name);
    texts.push_back(header->text);
  }
  nvrtcProgram program = nullptr;
  check(nvrtc.nvrtcCreateProgram(&program, launch.program, launch.entry, static_cast<int>(names.size()), texts.data(),
                                 names.data()));
  const std::shared_ptr<void> owner(nullptr, [&](void*) { nvrtc.nvrtcDestroyProgram(&program); });
  std::vector<const char*> options(fixed_options.begin(), fixed_options.end());
  options.push_back(target.c_str());
  if (nvrtc.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS) {
    fail("the CUDA kernel {} does not compile:\n{}", launch.entry,
         text_from(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).c_str());
  }
  return native ? text_from(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                : text_from(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
}

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string key_of(const slabflow_launch& launch, int capability) {
  std::string all =
      fmt::format("{} {} {}\n{}", CUDA_VERSION, capability, fmt::join(fixed_options, " "), launch.program);
  for (const slabflow_source* header = launch.headers; header != nullptr && header->name != nullptr; ++header) {
    all += fmt::format("\n{}\n{}", header->name, header->text);
  }
  return digest(all);
}

/// An entry is the digest of the code, and the code. One that cannot be read counts as absent: on NFS, that happens
/// whenever another node replaces it meanwhile.
std::optional<std::string> read_entry(const fs::path& path) {
  try {
    const std::string entry = File(path, O_RDONLY).head(highest<Index>);
    const size_t line_end = entry.find('\n');
    std::string code = entry.substr(line_end + 1);
    return digest(code) == entry.substr(0, line_end) ? std::optional(std::move(code)) : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void write_entry(const fs::path& path, const std::string& code) {
  std::error_code ignored;
  const fs::path partial = fmt::format("{}.{}-{:x}", path.string(), getpid(), std::random_device()());
  if (std::ofstream(partial, std::ios::binary) << digest(code) << '\n' << code << std::flush)
    fs::rename(partial, path, ignored);
  fs::remove(partial, ignored);
}

/// While it lives, other processes leave an entry to this one. They wait for a limited time, and not at all on a disk
/// that has no locks.
class EntryLock {
 public:
  explicit EntryLock(const fs::path& entry) : path_(entry.string() + ".lock") {
    using namespace std::chrono_literals;
    std::error_code ignored;
    fs::create_directories(entry.parent_path(), ignored);
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    const auto end = std::chrono::steady_clock::now() + 10s;
    while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && std::chrono::steady_clock::now() < end)
      std::this_thread::sleep_for(5ms);
  }
  EntryLock(const EntryLock&) = delete;
  EntryLock& operator=(const EntryLock&) = delete;
  ~EntryLock() {
    unlink(path_.c_str());
    close(descriptor_);
  }

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace

fs::path default_cache_folder() {
  if (const auto folder = environment("SLABFLOW_CACHE_DIR")) return *folder;
  if (const auto folder = environment("XDG_CACHE_HOME")) return fs::path(*folder) / "slabflow";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".cache" / "slabflow";
  return {};
}

std::string compile_cached(const slabflow_launch& launch, int capability, const fs::path& cache) {
  if (cache.empty()) return compile(launch, capability);
  const fs::path entry = cache / (key_of(launch, capability) + ".kernel");
  if (std::optional<std::string> code = read_entry(entry)) return std::move(*code);
  const EntryLock lock(entry);
  if (std::optional<std::string> code = read_entry(entry)) return std::move(*code);
  std::string code = compile(launch, capability);
  write_entry(entry, code);
  return code;
}

}  // namespace slabflow
