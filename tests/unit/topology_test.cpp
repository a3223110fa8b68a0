#include "core/machine/topology.hpp"

#include <gmock/gmock.h>
#include <hwloc.h>
#include <unistd.h>

#include "core/base/file.hpp"
#include "core/machine/limits.hpp"
#include "core/machine/placement.hpp"

namespace slabflow::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// While it lives, hwloc sees a machine of this description. Its sockets, from the last to the first, have the GPUs
/// 0000:10:00.0 and 0000:11:00.0, 0000:20:00.0 and 0000:21:00.0, and so on.
class SyntheticMachine {
 public:
  explicit SyntheticMachine(const char* description, const char* allowed_cpus = nullptr) {
    hwloc_topology_t topology = nullptr;
    hwloc_topology_init(&topology);
    hwloc_topology_set_synthetic(topology, description);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_load(topology);
    if (allowed_cpus != nullptr) {
      hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
      hwloc_bitmap_list_sscanf(allowed, allowed_cpus);
      hwloc_topology_allow(topology, allowed, nullptr, HWLOC_ALLOW_FLAG_CUSTOM);
      hwloc_bitmap_free(allowed);
    }
    char* text = nullptr;
    int length = 0;
    hwloc_topology_export_xmlbuffer(topology, &text, &length, 0);
    std::string xml = text;
    hwloc_free_xmlbuffer(topology, text);
    hwloc_topology_destroy(topology);
    int socket = 0;
    for (size_t at = xml.rfind("\"Package\""); at != std::string::npos; at = xml.rfind("\"Package\"", at - 1)) {
      ++socket;
      for (const int gpu : {0, 1}) {
        xml.insert(xml.find('>', at) + 1,
                   fmt::format(R"(<object type="PCIDev" gp_index="9{0}{1}0" pci_busid="0000:{0}{1}:00.0" )"
                               R"(pci_type="0302 [10de:2330] [10de:16c1] a1"/>)",
                               socket, gpu));
      }
    }
    write_file(path_, xml);
    setenv("HWLOC_XMLFILE", path_.c_str(), 1);
  }
  SyntheticMachine(const SyntheticMachine&) = delete;
  SyntheticMachine& operator=(const SyntheticMachine&) = delete;
  ~SyntheticMachine() {
    unsetenv("HWLOC_XMLFILE");
    std::filesystem::remove(path_);
  }

 private:
  std::filesystem::path path_ = std::filesystem::temp_directory_path() / fmt::format("topology-{}.xml", getpid());
};

const std::vector<std::string> four_gpus{"0000:10:00.0", "0000:11:00.0", "0000:20:00.0", "0000:21:00.0"};

Placement placement_on(const std::vector<std::vector<Index>>& cpus) {
  std::vector<Placement::Rank> ranks;
  ranks.reserve(cpus.size());
  for (const std::vector<Index>& own : cpus) ranks.push_back({"node", 0, own, four_gpus, cpus_near(four_gpus)});
  return Placement(ranks);
}

std::vector<int> gpus_of(const Placement& placement) {
  std::vector<int> gpus;
  for (const Placement::Rank& rank : placement.ranks) gpus.push_back(rank.gpu);
  return gpus;
}

TEST(Topology, BoundRanksTakeTheGpusOfTheirSockets) {
  const SyntheticMachine machine("package:2 [numa] core:4 pu:1");
  EXPECT_THAT(cpus_near({"0000:20:00.0", "0000:11:00.0", "0000:99:00.0"}),
              ElementsAre(ElementsAre(0, 1, 2, 3), ElementsAre(4, 5, 6, 7), IsEmpty()));
  EXPECT_THAT(gpus_of(placement_on({{0, 1}, {2, 3}, {4, 5}, {6, 7}})), ElementsAre(2, 3, 0, 1));
  EXPECT_THAT(gpus_of(placement_on({{0, 1}, {4, 5}, {2, 3}, {6, 7}})), ElementsAre(2, 0, 3, 1));
  // A GPU of its own counts for more than a near one, and the rank that cannot have both does not spoil another's.
  const Placement crowded = placement_on({{0}, {1}, {2}, {4}});
  EXPECT_THAT(gpus_of(crowded), ElementsAre(2, 3, 1, 0));
  EXPECT_THAT(crowded.warnings(), testing::Contains(testing::HasSubstr("rank 2 has no core near")));
}

TEST(Topology, FreeRanksStayNearTheirGpusUnlessThatCostsCores) {
  const SyntheticMachine machine("package:2 [numa] core:4 pu:1");
  const std::vector<Index> all{0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_THAT(placement_on({all, all, all, all}).cpus_to_stay_on(1, 2), ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(placement_on({all, all, all, all}).cpus_to_stay_on(2, 2), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(placement_on({all}).cpus_to_stay_on(0, 8), IsEmpty());
}

TEST(Topology, CoresThatACgroupForbidsAreStillNear) {
  const SyntheticMachine machine("package:2 [numa] core:4 pu:1", "0-3");
  EXPECT_THAT(cpus_near({"0000:10:00.0"}), ElementsAre(ElementsAre(4, 5, 6, 7)));
}

TEST(Topology, NothingIsNearerOnOneSocket) {
  const SyntheticMachine machine("package:1 [numa] core:4 pu:1");
  EXPECT_THAT(cpus_near({"0000:10:00.0"}), ElementsAre(IsEmpty()));
}

TEST(Topology, BindingHoldsForTheProcess) {
  const std::vector<Index> before = allowed_cpus();
  bind_process({before.back()});
  EXPECT_THAT(allowed_cpus(), ElementsAre(before.back()));
  bind_process(before);
}

}  // namespace
}  // namespace slabflow::test
