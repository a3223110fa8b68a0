#include <gtest/gtest.h>

#include "cluster/slurm/allocation.hpp"

namespace slabflow::test {
namespace {

TEST(Launching, EachMpiGetsItsOwnPluginOfSrun) {
  EXPECT_EQ(cluster::srun_plugin_for("Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4"), "pmix");
  EXPECT_EQ(cluster::srun_plugin_for("MPI VERSION    : CRAY MPICH version 8.1.28.29 (ANL base 3.4a2)"), "cray_shasta");
  EXPECT_EQ(cluster::srun_plugin_for("MPICH Version:\t4.0.2\nMPICH configure:\t--prefix=/opt/cray"), "pmi2");
}

}  // namespace
}  // namespace slabflow::test
