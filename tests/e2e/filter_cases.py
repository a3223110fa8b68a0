"""Random filters. NumPy extends the array, and SciPy filters it in float64."""

import math

import numpy as np
from cases import Case, choose, random_array, random_shape, real_type
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

PADDINGS = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
    "keep": "edge",
}


def extended(array, reaches, step):
    for axis, (reach, mode) in enumerate(zip(reaches, step["mode"], strict=True)):
        widths = [(reach, reach) if other == axis else (0, 0) for other in range(array.ndim)]
        array = np.pad(
            array, widths, PADDINGS[mode], **({"constant_values": step["cval"]} if mode == "constant" else {})
        )
    return array


def filtered(array, step, sizes, apply, mirrored=False):
    """Applies a filter with a window of these sizes to the extended array."""
    reaches = [size // 2 for size in sizes]
    result = apply(extended(array, reaches, step))[
        tuple(slice(r, r + n) for r, n in zip(reaches, array.shape, strict=True))
    ]
    for axis, size in enumerate(sizes):
        before, after = ((size - 1) // 2, size // 2) if mirrored else (size // 2, (size - 1) // 2)
        index = np.arange(array.shape[axis])
        border = (slice(None),) * axis + ((index < before) | (index + after >= len(index)),)
        if step["mode"][axis] == "keep":
            result[border] = array[border]
    return result


def with_modes(random, array, step, derivative=False):
    modes = list(PADDINGS)[: -1 if derivative else None]
    return {**step, "mode": [choose(random, modes) for _ in array.shape], "cval": int(random.integers(2))}


def random_sizes(random, axes, most):
    while True:
        sizes = [choose(random, [1, 1, 2, 3, 3, 3, 4, 5, 5, 7, 9, 12, 23, 40, 140]) for _ in range(axes)]
        if math.prod(sizes) <= most:
            return sizes


def linear_case(array, step, sizes, apply, gain=1, mirrored=False):
    dtype = real_type(array.dtype)
    expected = filtered(array.astype(float), step, sizes, apply, mirrored)
    scale = gain * max(float(np.abs(array.astype(float)).max()), 1)
    return Case(array, step, expected.astype(dtype), (8 + math.prod(sizes) ** 0.5) * np.finfo(dtype).eps * scale)


def mean_case(random, array):
    sizes = random_sizes(random, array.ndim, 2000)
    step = with_modes(random, array, {"op": "mean_filter", "size": sizes})
    if array.dtype.kind == "f":
        return linear_case(array, step, sizes, lambda a: ndimage.uniform_filter(a, sizes))

    def exact_mean(whole):
        whole = whole.astype(object) * 1
        for axis, size in enumerate(sizes):
            whole = sum(np.roll(whole, size // 2 - shift, axis) for shift in range(size))
        return (whole / math.prod(sizes)).astype(float)

    return Case(array, step, filtered(array, step, sizes, exact_mean).astype(real_type(array.dtype)))


def gaussian_case(random, array):
    sigmas = [choose(random, [0, 0.4, 1, 2, 8, 20][: [6, 6, 4, 3, 2, 2][array.ndim - 1]]) for _ in array.shape]
    orders = [choose(random, [0, 0, 0, 1, 2, 3]) if sigma >= 1 else 0 for sigma in sigmas]
    truncate = choose(random, [4, 4, 2.5])
    step = {"op": "gaussian_filter", "sigma": sigmas, "order": orders, "truncate": truncate}
    sizes = [2 * int(truncate * sigma + 0.5) + 1 for sigma in sigmas]
    step = with_modes(random, array, step, any(orders))
    return linear_case(array, step, sizes, lambda a: ndimage.gaussian_filter(a, sigmas, orders, truncate=truncate))


def weights_case(random, array):
    own = random_sizes(random, int(random.integers(1, array.ndim + 1)), 400)
    weights = np.round(random.normal(size=own), 2) * (random.random(own) < 0.8)
    sizes = [1] * (array.ndim - len(own)) + own
    op = choose(random, ["convolve", "correlate"])
    step = with_modes(random, array, {"op": op, "weights": weights.tolist()})
    apply = getattr(ndimage, op)
    return linear_case(
        array, step, sizes, lambda a: apply(a, weights.reshape(sizes)), np.abs(weights).sum() + 1, op == "convolve"
    )


def sobel_case(random, array):
    axis = choose(random, ["all", -1, int(random.integers(array.ndim))])

    def sobel(whole):
        if axis == "all":
            return np.sqrt(sum(ndimage.sobel(whole, one) ** 2 for one in range(array.ndim)))
        return ndimage.sobel(whole, axis)

    return linear_case(
        array, with_modes(random, array, {"op": "sobel", "axis": axis}, True), [3] * array.ndim, sobel, 4**array.ndim
    )


def laplace_case(random, array):
    spacings = [choose(random, [1, 1, 0.5, 3]) for _ in array.shape]
    step = with_modes(random, array, {"op": "laplace", "spacing": spacings}, True)

    def laplace(whole):
        return sum(ndimage.correlate1d(whole, [1, -2, 1], axis) / h**2 for axis, h in enumerate(spacings))

    return linear_case(array, step, [3] * array.ndim, laplace, 16 * array.ndim)


def gradient_case(random, array):
    array = random_array(random, [max(length, 2) for length in array.shape], array.dtype, 20)
    axis = choose(random, ["all", int(random.integers(array.ndim))])
    central = random.random() < 0.3
    spacings = [
        np.cumsum(random.integers(1, 4, length) / 2).tolist()
        if not central and random.random() < 0.4
        else choose(random, [1, 0.25, -3])
        for length in array.shape
    ]

    def gradient(whole):
        if axis == "all":
            return np.sqrt(sum(np.gradient(whole, h, axis=one) ** 2 for one, h in enumerate(spacings)))
        return np.gradient(whole, spacings[axis], axis=axis)

    step = {"op": "gradient", "axis": axis, "spacing": spacings}
    if central:
        return linear_case(array, with_modes(random, array, step, True), [3] * array.ndim, gradient, 20)
    dtype = real_type(array.dtype)
    return Case(
        array,
        step,
        gradient(array.astype(float)).astype(dtype),
        200 * np.finfo(dtype).eps * (np.abs(array.astype(float)).max() + 1),
    )


def order_case(random, array):
    op = choose(random, ["median_filter", "median_filter", "minimum_filter", "maximum_filter"])
    sizes = random_sizes(random, array.ndim, choose(random, [30, 81, 1000]))
    if array.dtype.kind == "f" and random.random() < 0.5:
        array.flat[random.integers(array.size, size=3)] = [np.nan, np.inf, -np.inf]
    step = with_modes(random, array, {"op": op, "size": sizes})

    # SciPy would round 64-bit integers, and has no rule for NaN.
    def select(whole):
        windows = sliding_window_view(np.pad(whole, [(size // 2, (size - 1) // 2) for size in sizes]), sizes)
        ordered = np.sort(windows.reshape(*whole.shape, -1))
        chosen = ordered[..., {"median_filter": math.prod(sizes) // 2, "minimum_filter": 0, "maximum_filter": -1}[op]]
        return np.where(ordered[..., -1] != ordered[..., -1], ordered[..., -1], chosen)

    return Case(array, step, filtered(array, step, sizes, select))


FILTERS = {
    "mean": mean_case,
    "gaussian": gaussian_case,
    "weights": weights_case,
    "sobel": sobel_case,
    "laplace": laplace_case,
    "gradient": gradient_case,
    "order": order_case,
}


def filter_cases(family, seed, count=12):
    random = np.random.default_rng(seed)
    return [FILTERS[family](random, random_array(random, random_shape(random, 1500))) for _ in range(count)]
