// Runs GoogleTest on every rank. It exits with 77 if every test was skipped, which CTest then shows.
#include <gtest/gtest.h>

#include "tests/support/jobs.hpp"

int main(int argc, char** argv) {
  constexpr int all_skipped = 77;
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  testing::InitGoogleTest(&argc, argv);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (rank != 0) delete listeners.Release(listeners.default_result_printer());
  int failed = RUN_ALL_TESTS();
  slabflow::test::release_machines();
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  if (failed != 0 || all.test_to_run_count() == 0) return 1;
  return all.successful_test_count() == 0 ? all_skipped : 0;
}
