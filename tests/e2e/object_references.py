"""The operations on objects that SciPy lacks, as the job format words them."""

import numpy as np
from scipy import ndimage, sparse


def structure(ndim, connectivity=1, axes=None):
    neighbours = ndimage.generate_binary_structure(ndim, connectivity)
    for axis in set(range(ndim)) - set(range(ndim) if axes is None else axes):
        np.moveaxis(neighbours, axis, 0)[[0, 2]] = False
    return neighbours


def shifted(array, neighbours, outside, wraps=None):
    """The array as each neighbour has it, in C order."""
    for axis in range(array.ndim):
        width = [(1, 1) if other == axis else (0, 0) for other in range(array.ndim)]
        array = np.pad(array, width, "wrap") if wraps and wraps[axis] else np.pad(array, width, constant_values=outside)
    return np.array(
        [
            array[tuple(slice(i, i + length - 2) for i, length in zip(at, array.shape, strict=True))]
            for at in np.argwhere(neighbours)
            if (at != 1).any()
        ]
    )


def label(mask, neighbours, wraps):
    numbers = np.where(mask, np.arange(mask.size).reshape(mask.shape), -1)
    others = shifted(numbers, neighbours, -1, wraps)
    linked = (others >= 0) & mask
    links = (np.ones(linked.sum()), (others[linked], np.broadcast_to(numbers, others.shape)[linked]))
    parts = sparse.csgraph.connected_components(sparse.coo_matrix(links, (mask.size, mask.size)), directed=False)[1]
    _, firsts, members = np.unique(parts[mask.ravel()], return_index=True, return_inverse=True)
    labels = np.zeros(mask.shape, "int32")
    labels[mask] = np.argsort(np.argsort(firsts))[members] + 1
    return labels


def distances(mask, spacing):
    return ndimage.distance_transform_edt(mask, spacing) if not mask.all() else np.full(mask.shape, np.inf)


def local_thickness(mask, spacing):
    """The squares of the spacings must be exact."""
    squares = np.round(distances(mask, spacing) ** 2 * 1024) / 1024
    thickness = np.zeros(mask.shape)
    for square in np.unique(squares[mask]):
        apart = np.round(distances(squares != square, spacing) ** 2 * 1024) / 1024
        thickness[apart < square] = 2 * np.sqrt(square)
    return thickness.astype("float32")


def settled(state, change):
    while not np.array_equal(following := change(state), state):
        state = following
    return state


def flood(landscape, markers, mask, neighbours):
    heights = np.where(mask, np.unique(landscape, return_inverse=True)[1].reshape(mask.shape), np.inf)
    marked = (markers != 0) & mask

    def around(array):
        return shifted(array, neighbours, np.inf)

    first = np.where(marked, heights, np.inf)
    levels = settled(first, lambda now: np.minimum(now, np.maximum(heights, around(now).min(0))))
    first = np.where(marked | (around(levels).min(0) < levels), 0, np.inf)
    equal = around(levels) == levels
    steps = settled(first, lambda now: np.minimum(now, np.where(equal, around(now) + 1, np.inf).min(0)))
    best = np.where(around(levels) == around(levels).min(0), around(steps), np.inf).argmin(0)
    follows = np.isfinite(levels) & ~marked
    return settled(
        np.where(marked, markers, 0).astype(markers.dtype),
        lambda now: np.where(follows, np.take_along_axis(shifted(now, neighbours, 0), best[None], 0)[0], now),
    )


def regions(labels, intensity, spacing):
    """The columns of regionprops."""
    order = np.argsort(labels, axis=None, kind="stable")
    numbers, starts = np.unique(labels.ravel()[order], return_index=True)
    rows = []
    for number, members in zip(numbers, np.split(order, starts[1:]), strict=True):
        if number <= 0:
            continue
        at = np.transpose(np.unravel_index(members, labels.shape))
        values = intensity.ravel()[members]
        area = len(at) * np.prod(spacing)
        variances = np.linalg.eigvalsh(
            np.atleast_2d(np.cov((at * spacing).T, ddof=0)) if len(at) > 1 else np.zeros((labels.ndim,) * 2)
        )
        unit_ball = [2, np.pi, 4 * np.pi / 3, np.pi**2 / 2, 8 * np.pi**2 / 15, np.pi**3 / 6][labels.ndim - 1]
        rows.append(
            {
                "label": number,
                "area": area,
                "centroid": at.mean(0) * spacing,
                "bbox": [*at.min(0), *at.max(0) + 1],
                "equivalent_diameter": 2 * (area / unit_ball) ** (1 / labels.ndim),
                "axis_lengths": 2 * np.sqrt((labels.ndim + 2) * variances.clip(0))[::-1],
                "sum": values.sum(dtype=float),
                "mean": values.mean(dtype=float),
                "std": values.std(dtype=float),
                "min": values.min(),
                "max": values.max(),
                "centroid_weighted": values.astype(float) @ at / values.sum(dtype=float) * spacing,
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
