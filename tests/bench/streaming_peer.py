"""Our own script for the streaming benchmark's jobs: h5py with CuPy, OpenCV or SciPy, in slabs with a halo."""

import sys
from typing import Any

import h5py
import numpy as np

SLAB = 32

library, kind, path = sys.argv[1:]
if library == "CuPy":
    import cupy as xp
    from cupyx import empty_pinned as empty
    from cupyx.scipy import ndimage
else:
    import numpy as xp
    from numpy import empty

    if library == "OpenCV":
        import cv2
    else:
        from scipy import ndimage


def with_ndimage(raw: Any) -> Any:
    if kind == "stream":
        return ndimage.uniform_filter((raw.astype(np.float32) - 100) / 4096, 3)
    return ndimage.gaussian_filter(ndimage.median_filter(raw, (1, 3, 3)).astype(np.float32), 2)


def with_opencv(raw: Any) -> Any:
    """OpenCV has no 3-D filters, so it smooths each frame, and then an image whose rows are the frames."""
    taps = np.full(3, 1 / 3) if kind == "stream" else cv2.getGaussianKernel(17, 2)
    frames = np.empty(raw.shape, np.float32)
    for frame, smooth in zip(raw, frames, strict=True):
        if kind == "stream":
            clean = (frame.astype(np.float32) - 100) / 4096
        else:
            clean = cv2.medianBlur(frame, 3).astype(np.float32)
        cv2.sepFilter2D(clean, -1, taps, taps, smooth, borderType=cv2.BORDER_REFLECT)
    rows = frames.reshape(len(frames), -1)
    return cv2.sepFilter2D(rows, -1, np.ones(1), taps, borderType=cv2.BORDER_REFLECT).reshape(raw.shape)


smoothed = with_opencv if library == "OpenCV" else with_ndimage
halo = 1 if kind == "stream" else 8
energy = 0.0
with h5py.File(path) as file:
    stack = file["raw"]
    buffer = empty((min(SLAB + 2 * halo, len(stack)), *stack.shape[1:]), stack.dtype)
    for start in range(0, len(stack), SLAB):
        first, end = max(start - halo, 0), min(start + SLAB + halo, len(stack))
        stack.read_direct(buffer, np.s_[first:end], np.s_[: end - first])
        own = smoothed(xp.asarray(buffer[: end - first]))[start - first :][:SLAB]
        energy += float((own * own).sum(dtype=np.float64))
print(energy)
