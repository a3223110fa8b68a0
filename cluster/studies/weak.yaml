# Weak scaling: each rank blurs and sharpens 4 GiB of its own, trading halos and one exact sum in every round.
#
#   slabflow scale cluster/studies/weak.yaml --ranks 1,2,4,8,16 --weak planes --submit
params: {planes: 1024, edge: 1024, rounds: 200, gpus: 4, cores: 8}
inputs:
  noise: {formula: random(2), shape: [planes, edge, edge]}
steps:
  pattern:
    op: iterate
    state: {u: noise}
    steps:
      near: {op: mean_filter, input: u, size: 3, mode: wrap}
    next: {u: "clip(near + 0.1 * (near - mean(u)), 0, 1)"}
    times: rounds
  contrast: std(pattern.u)
slurm:
  gpus_per_node: ${gpus}
  cpus_per_rank: ${cores}
  time: "00:30:00"
