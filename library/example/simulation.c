/* A hot disc cools on a plate. Now and then slabflow covers the field with an adaptive mesh, and puts each cell's mean
 * in place of its elements. The ranks of a sub-communicator compute, and rank 0 only prints what they find. */
#include <slabflow/slabflow.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { rows = 192, columns = 256, steps_between_meshes = 50, meshes = 4 };

static const char* const job_text =
    "steps:\n"
    "  mesh: {op: refine, input: field, tolerance: 0.01, root: 32}\n"
    "  heat: sum(mesh.image)\n";

/* A rank's rows, with a ghost row above and below. */
typedef struct {
  MPI_Comm comm;
  int above, below, first, count;
  double (*now)[columns];
  double (*next)[columns];
} Slab;

static Slab make_slab(MPI_Comm comm) {
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const int first = rows * rank / size;
  const int count = rows * (rank + 1) / size - first;
  Slab slab = {comm,  rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, first,
               count, calloc(count + 2, sizeof *slab.now), calloc(count + 2, sizeof *slab.next)};
  if (slab.now == NULL || slab.next == NULL) MPI_Abort(comm, 1);
  for (int i = 0; i < count; ++i) {
    const int y = first + i - 90;
    for (int j = 0; j < columns; ++j) slab.now[i + 1][j] = y * y + (j - 120) * (j - 120) < 40 * 40;
  }
  return slab;
}

static void diffuse(const Slab* slab) {
  double(*u)[columns] = slab->now;
  MPI_Sendrecv(u[1], columns, MPI_DOUBLE, slab->above, 0, u[slab->count + 1], columns, MPI_DOUBLE, slab->below, 0,
               slab->comm, MPI_STATUS_IGNORE);
  MPI_Sendrecv(u[slab->count], columns, MPI_DOUBLE, slab->below, 0, u[0], columns, MPI_DOUBLE, slab->above, 0,
               slab->comm, MPI_STATUS_IGNORE);
  for (int i = 1; i <= slab->count; ++i) {
    for (int j = 1; j < columns - 1; ++j)
      slab->next[i][j] = 0.5 * u[i][j] + 0.125 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
  }
  memcpy(u[1], slab->next[1], slab->count * sizeof *u);
}

static void simulate(MPI_Comm comm) {
  const Slab slab = make_slab(comm);
  const slabflow_block box = {.size = sizeof box,
                              .dtype = SLABFLOW_FLOAT64,
                              .ndim = 2,
                              .data = slab.now[1],
                              .shape = {slab.count, columns},
                              .origin = {slab.first, 0},
                              .global_shape = {rows, columns}};
  slabflow_job* job = slabflow_job_from_text(job_text);
  slabflow_job_bind_input(job, "field", &box, SLABFLOW_HOST_MEMORY);
  slabflow_job_bind_output(job, "mesh.image", &box, SLABFLOW_HOST_MEMORY);

  for (int mesh = 0; mesh < meshes; ++mesh) {
    for (int step = 0; step < steps_between_meshes; ++step) diffuse(&slab);
    double found[2];
    if (slabflow_job_run(job, comm) != SLABFLOW_OK || slabflow_job_real(job, "mesh.count", &found[0]) != SLABFLOW_OK ||
        slabflow_job_real(job, "heat", &found[1]) != SLABFLOW_OK) {
      fprintf(stderr, "%s\n", slabflow_job_message(job));
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (slab.above == MPI_PROC_NULL) MPI_Send(found, 2, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
  slabflow_job_free(job);
  free(slab.now);
  free(slab.next);
}

static void print_what_is_found(void) {
  for (int mesh = 1; mesh <= meshes; ++mesh) {
    double found[2];
    MPI_Recv(found, 2, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("step %d: %.0f cells, heat %.17g\n", mesh * steps_between_meshes, found[0], found[1]);
  }
}

int main(int argc, char** argv) {
  int threading, rank, size;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int fits = size >= 2 && size <= rows + 1;
  MPI_Comm group;
  MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &group);
  if (!fits) {
    if (rank == 0) fprintf(stderr, "run this on 2 to %d ranks\n", rows + 1);
  } else if (rank > 0) {
    simulate(group);
  } else {
    print_what_is_found();
  }
  MPI_Comm_free(&group);
  MPI_Finalize();
  return fits ? 0 : 2;
}
