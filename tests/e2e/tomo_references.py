"""Tomography in plain NumPy."""

import numpy as np
from scipy import ndimage

# The place and the radius of each disc as shares of the detector's width, and its density.
DISCS = [(0.02, -0.03, 0.3, 1.0), (0.1, 0.12, 0.06, 2.0), (-0.15, -0.05, 0.04, -0.8), (0.05, -0.2, 0.02, 3.0)]
WINDOWS = {
    "ramp": np.ones_like,
    "shepp-logan": np.sinc,
    "cosine": lambda f: np.cos(np.pi * f),
    "hann": lambda f: np.cos(np.pi * f) ** 2,
}


def sinogram_of_discs(degrees, columns, center):
    angles = np.radians(degrees)[:, None]
    across = np.arange(columns) - center
    total = np.zeros((len(degrees), columns))
    for x, y, radius, density in DISCS:
        distance = across - columns * (x * np.cos(angles) - y * np.sin(angles))
        total += 2 * density * np.sqrt(np.maximum((radius * columns) ** 2 - distance**2, 0))
    return total


def discs(columns):
    y, x = np.indices((columns, columns)) - columns // 2
    return sum(density * (np.hypot(x / columns - a, y / columns - b) < radius) for a, b, radius, density in DISCS)


def fbp(sinogram, degrees, center=None, window="ramp"):
    """The filter is the ramp of Kak and Slaney times a window, on a detector that goes on with zeros."""
    columns = sinogram.shape[1]
    middle, length = columns // 2, 32 * columns
    distance = np.minimum(np.arange(length), length - np.arange(length))
    ramp = np.where(distance == 0, 0.25, -(distance % 2) / (np.pi * np.maximum(distance, 1)) ** 2)
    response = np.fft.rfft(ramp) * WINDOWS[window](np.fft.rfftfreq(length))
    filtered = np.roll(np.fft.irfft(np.fft.rfft(sinogram.astype(float), length) * response), columns, 1)[
        :, : 3 * columns
    ]
    y, x = np.indices((columns, columns)) - middle
    total = np.zeros(x.shape)
    for line, angle in zip(filtered, np.radians(degrees), strict=True):
        position = (middle if center is None else center) + x * np.cos(angle) - y * np.sin(angle)
        total += np.interp(position, np.arange(-columns, 2 * columns), line)
    return np.where(x * x + y * y <= middle**2, total * np.pi / len(degrees), 0)


def remove_stripes(scan, size):
    order = np.argsort(scan, axis=0, kind="stable")
    result = np.empty_like(scan)
    np.put_along_axis(result, order, ndimage.median_filter(np.take_along_axis(scan, order, 0), (1, 1, size)), 0)
    return result
