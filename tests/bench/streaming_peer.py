"""The streaming benchmark's jobs as a user would write them: h5py with CuPy or SciPy, in slabs with a halo."""

import sys

import h5py
import numpy as np

backend, kind, path = sys.argv[1:]
if backend == "cuda":
    import cupy as xp
    from cupyx import empty_pinned as empty
    from cupyx.scipy import ndimage
else:
    import numpy as xp
    from numpy import empty
    from scipy import ndimage

SLAB = 32
halo = 1 if kind == "stream" else 8
energy = 0.0
with h5py.File(path) as file:
    stack = file["raw"]
    buffer = empty((min(SLAB + 2 * halo, len(stack)), *stack.shape[1:]), stack.dtype)
    for start in range(0, len(stack), SLAB):
        first, end = max(start - halo, 0), min(start + SLAB + halo, len(stack))
        stack.read_direct(buffer, np.s_[first:end], np.s_[: end - first])
        raw = xp.asarray(buffer[: end - first])
        if kind == "stream":
            smooth = ndimage.uniform_filter((raw.astype(np.float32) - 100) / 4096, 3)
        else:
            smooth = ndimage.gaussian_filter(ndimage.median_filter(raw, (1, 3, 3)).astype(np.float32), 2)
        own = smooth[start - first :][:SLAB]
        energy += float((own * own).sum(dtype=np.float64))
print(energy)
