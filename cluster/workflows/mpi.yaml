# How cwltool starts ranks. Inside a Slurm allocation, use `runner: srun` and `extra_flags: [--mpi=pmix]`.
runner: mpirun
nproc_flag: -n
env_pass: [LD_LIBRARY_PATH]
env_pass_regex: ["OMPI_.*", "PRTE_.*", "SLURM_.*", "CUDA_.*", "SLABFLOW_.*"]
