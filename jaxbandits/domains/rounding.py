"""Centring and rounding a polytope, once, on the host."""

import numpy as np

_STEPS = 400
_THINNEST = 1e-9  # of the set's own extent


def round_polytope(matrix: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return (midpoint, axes, their inverse, facets): x = midpoint + axes z has facets @ z <= 1."""
    # Solvers' tolerances are absolute, so first bring the set to about unit size.
    scales = np.abs(matrix).max(0)
    scales = 1 / np.where(scales > 0, scales, 1)
    low, high = (scales * end for end in _bounding_box(matrix * scales, bounds))
    if (flat := high - low <= _THINNEST * np.maximum(abs(low), abs(high))).any():
        raise _no_interior(f"coordinate {flat.argmax()} cannot vary")
    corner, widths = low, high - low
    rows, limits = _unit_rows(matrix * widths, bounds - matrix @ corner)

    centre, root = _inscribed_ellipsoid(rows, limits, _interior_point(rows, limits))
    facets = rows @ root / (limits - rows @ centre)[:, None]
    radius = np.linalg.norm(np.abs(_bounding_box(facets, np.ones(len(facets)))).max(0))
    axes = radius * widths[:, None] * root
    return corner + widths * centre, axes, np.linalg.inv(radius * root) / widths, radius * facets


def _no_interior(reason: str) -> ValueError:
    return ValueError(
        f"Polytope: matrix @ x <= bounds has no interior, as {reason}; substitute the equalities "
        "away, or use jb.domains.Simplex"
    )


def _unit_rows(matrix: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.linalg.norm(matrix, axis=1)
    kept = (lengths > 0) | (bounds < 0)  # 0 <= b says nothing, unless it is false
    lengths = np.where(lengths > 0, lengths, 1)[kept]
    return matrix[kept] / lengths[:, None], bounds[kept] / lengths


def _bounding_box(matrix: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import linprog

    rows, limits = _unit_rows(matrix, bounds)
    unit = np.median(abs(limits[limits != 0])) if limits.any() else 1.0
    dim, problem = rows.shape[1], {"A_ub": rows, "b_ub": limits / unit, "bounds": (None, None)}
    if not linprog(np.zeros(dim), **problem).success:
        raise ValueError(
            "Polytope: no point has matrix @ x <= bounds, so it is empty; relax a bound"
        )
    ends = np.zeros((2, dim))
    for side, i in np.ndindex(ends.shape):
        if not (found := linprog((-1) ** side * np.eye(dim)[i], **problem)).success:
            raise ValueError(
                f"Polytope: coordinate {i} is unbounded {('below', 'above')[side]}; add a row that "
                "bounds it"
            )
        ends[side, i] = unit * found.x[i]
    return ends[0], ends[1]


def _interior_point(rows: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return the centre of the largest ball inside."""
    from scipy.optimize import linprog

    with_radius = np.column_stack([rows, np.ones(len(rows))])
    point = linprog(-np.eye(with_radius.shape[1])[-1], with_radius, limits, bounds=(None, None)).x
    if (limits - rows @ point[:-1]).min() <= _THINNEST:
        raise _no_interior("it lies in a hyperplane")
    return point[:-1]


def _inscribed_ellipsoid(
    rows: np.ndarray, limits: np.ndarray, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Vaidya's centre, and a square root of the largest ellipsoid inside around it.

    Both weigh each side by its leverage, so redundant sides count for little, and neither depends
    on the coordinates.
    """

    def whitener(weights: np.ndarray) -> np.ndarray:
        return np.linalg.inv(np.linalg.qr(np.sqrt(weights)[:, None] * scaled, mode="r"))

    for _ in range(_STEPS):
        scaled = rows / (limits - rows @ centre)[:, None]
        weights = (np.linalg.qr(scaled)[0] ** 2).sum(1) + rows.shape[1] / len(rows)
        root = whitener(weights)
        step = -root @ (weights @ scaled @ root)
        centre = centre + step / (4 * max(1, (scaled @ step).max()))
    for _ in range(_STEPS):
        weights = np.maximum(weights * np.linalg.norm(scaled @ root, axis=1), 1e-12)
        root = whitener(weights)
    return centre, root
