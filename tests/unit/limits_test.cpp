#include "core/machine/limits.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace slabflow::test {
namespace {

/// A stand-in for the system's root folder.
class SystemLimits : public testing::Test {
 protected:
  void SetUp() override { put("proc/meminfo", "MemTotal: 9000000 kB\nMemAvailable: 8388608 kB\n"); }
  void TearDown() override { std::filesystem::remove_all(root); }

  void put(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }

  std::filesystem::path root = testing::TempDir() + "slabflow-root-" + std::to_string(getpid());
};

TEST_F(SystemLimits, WithNoCgroupAllAvailableMemoryCounts) {
  EXPECT_EQ(node_memory(root), Index{8} << 30);
  EXPECT_EQ(cpu_quota(root), std::nullopt);
}

TEST_F(SystemLimits, TheTightestCgroupAboveTheProcessCounts) {
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/memory.max", "1073741824\n");
  put("sys/fs/cgroup/job/step/memory.max", "max\n");
  put("sys/fs/cgroup/job/step/cpu.max", "250000 100000\n");
  EXPECT_EQ(node_memory(root), 1 << 30);
  EXPECT_EQ(cpu_quota(root), 2.5);
}

TEST_F(SystemLimits, Version1CgroupsCountToo) {
  put("proc/self/cgroup", "4:memory:/job\n");
  put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "536870912\n");
  EXPECT_EQ(node_memory(root), 512 << 20);
}

TEST_F(SystemLimits, SlurmsLimitCounts) {
  setenv("SLURM_MEM_PER_NODE", "300", 1);
  EXPECT_EQ(node_memory(root), 300 << 20);
  unsetenv("SLURM_MEM_PER_NODE");
}

}  // namespace
}  // namespace slabflow::test
