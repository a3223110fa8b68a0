"""Random reductions, with answers from NumPy in float64."""

import warnings

import numpy as np
from cases import Case, choose, random_array, random_shape, real_type


def along_axes(random, array, op):
    """The step, and the arguments that NumPy takes for it."""
    axes = [axis for axis in range(array.ndim) if random.random() < 0.6] or [-1]
    step = {"op": op, "skip_nan": bool(random.random() < 0.5)}
    if random.random() < 0.8:
        step.update(axes=axes, keepdims=bool(random.random() < 0.3))
    if array.dtype.kind == "f" and random.random() < 0.6:
        array[random.random(array.shape) < choose(random, [0.001, 0.3])] = np.nan
    return step, {"axis": tuple(step["axes"]) if "axes" in step else None, "keepdims": step.get("keepdims", False)}


def numpy_function(step, name=None):
    return getattr(np, ("nan" if step["skip_nan"] else "") + (name or step["op"]))


def real_case(array, step, expected):
    expected = np.asarray(expected)
    dtype = real_type(array.dtype) if expected.ndim else np.dtype(float)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0) + np.nanmax(np.abs(array.astype(float)), initial=1)
    return Case(array, step, expected.astype(dtype), scale * (1e-7 if dtype == "float32" else 1e-12))


def sum_case(random, array):
    step, arguments = along_axes(random, array, choose(random, ["sum", "sum", "mean", "var", "std", "norm"]))
    if step["op"] == "sum" and array.dtype.kind != "f":
        return Case(array, step, np.asarray(array.astype("int64").sum(**arguments)))
    if step["op"] == "norm":
        return real_case(array, step, np.sqrt(numpy_function(step, "sum")(array.astype(float) ** 2, **arguments)))
    if step["op"] in ("var", "std"):
        step["ddof"] = arguments["ddof"] = int(random.integers(2))
    return real_case(array, step, numpy_function(step)(array.astype(float), **arguments))


def extreme_case(random, array):
    step, arguments = along_axes(random, array, choose(random, ["min", "max", "argmin", "argmax"]))
    if step["op"] in ("min", "max"):
        return Case(array, step, np.asarray(numpy_function(step)(array, **arguments)))
    array.flat[0] = 1
    index = numpy_function(step)(array)
    expected = {"index": index, "position": np.array(np.unravel_index(index, array.shape))}
    return Case(array, {"op": step["op"], "skip_nan": step["skip_nan"]}, expected)


def percentile_case(random, array):
    step, arguments = along_axes(random, array, choose(random, ["median", "percentile"]))
    if step["op"] == "percentile":
        step["q"] = choose(random, [0, 0.1, 25, 61.8, 99.9, 100])
    return real_case(
        array, step, numpy_function(step, "percentile")(array.astype(float), step.get("q", 50), **arguments)
    )


def histogram_case(random, array):
    step = {"op": "histogram", "bins": choose(random, [1, 7, 256, 256, 1000, 20000, 70000])}
    if array.dtype.kind == "f":
        array = np.round(array, 1)
        array.flat[random.integers(array.size, size=2)] = [np.nan, np.inf]
    if random.random() < 0.5:
        step["range"] = choose(random, [[0, 256], [0, 255], [-3.2, 6.4], [0, 65535], [49, 51], [1, 1]])
    finite = array[np.isfinite(array)].astype(float)
    counts, edges = np.histogram(finite, step["bins"], step.get("range"))
    return Case(array, step, {"counts": counts, "edges": edges})


def bin_case(random, array):
    factors = [int(random.integers(1, min(length, choose(random, [3, 40])) + 1)) for length in array.shape]
    whole = array[tuple(slice(length - length % factor) for length, factor in zip(array.shape, factors, strict=True))]
    blocks = whole.astype(float).reshape(
        [n for length, factor in zip(whole.shape, factors, strict=True) for n in (length // factor, factor)]
    )
    return real_case(array, {"op": "bin", "factor": factors}, blocks.mean(tuple(range(1, blocks.ndim, 2))))


REDUCTIONS = {
    "sum": sum_case,
    "extreme": extreme_case,
    "percentile": percentile_case,
    "histogram": histogram_case,
    "bin": bin_case,
}


def reduction_cases(family, seed, count=16):
    random = np.random.default_rng(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # slices of NaN alone
        return [
            REDUCTIONS[family](random, random_array(random, random_shape(random, 20000), bits=40)) for _ in range(count)
        ]
