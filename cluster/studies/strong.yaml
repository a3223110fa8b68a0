# Strong scaling: heat spreads through a fixed volume of 8 GiB, so that each rank's part shrinks while its halo does not.
#
#   slabflow scale cluster/studies/strong.yaml --ranks 1,2,4,8,16 --submit
params: {planes: 2048, edge: 1024, rounds: 500, gpus: 4, cores: 8}
inputs:
  start: {formula: random(1), shape: [planes, edge, edge]}
steps:
  heat:
    op: iterate
    state: {u: start}
    steps:
      curve: {op: laplace, input: u}
    next: {u: u + 0.1 * curve}
    times: rounds
  energy: {op: dot, input: [heat.u, heat.u]}
slurm:
  gpus_per_node: ${gpus}
  cpus_per_rank: ${cores}
  time: "00:30:00"
