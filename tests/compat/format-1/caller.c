/* Calls every function of the library. Each rank holds two elements of a vector. */
#include <slabflow/slabflow.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int threading, rank, size;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  double own[2] = {2 * rank, 2 * rank + 1};
  const slabflow_block box = {sizeof box, SLABFLOW_FLOAT64, 1, own, {2}, {1}, {2 * rank}, {2 * size}};
  slabflow_job* job = slabflow_job_from_text("params: {k: 1}\nsteps: {b: a * k, total: sum(b), count: sum(a > 0)}");
  slabflow_job_set(job, "k", "0.5");
  slabflow_job_option(job, "backend", "cpu");
  slabflow_job_bind_input(job, "a", &box, SLABFLOW_HOST_MEMORY);
  slabflow_job_bind_output(job, "b", &box, SLABFLOW_HOST_MEMORY);
  const slabflow_status status = slabflow_job_run(job, MPI_COMM_WORLD);
  double total = 0;
  int64_t count = 0;
  slabflow_job_real(job, "total", &total);
  slabflow_job_integer(job, "count", &count);
  slabflow_job_free(job);

  job = slabflow_job_from_file("absent.yaml");
  const slabflow_status refusal = slabflow_job_run(job, MPI_COMM_WORLD);
  if (rank == size - 1)
    printf("%d %g %d %g %d %s\n", status, total, (int)count, own[1], refusal, slabflow_job_message(job));
  slabflow_job_free(job);
  MPI_Finalize();
  return 0;
}
