"""Exact projections in the norm of a positive definite matrix."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbandits.numerics import linalg
from jaxbandits.numerics.linalg import Matrix, Vector, matmul

_MAX_NEWTON_STEPS = 30


def onto_ball(target: Vector, metric: Matrix) -> Vector:
    """Project onto the unit ball: find the s >= 0 that puts (M + s I)^-1 M y on the sphere.

    1 / |x(s)| is concave and nearly linear in s, so Newton's method climbs to the root from s = 0
    in a few steps and never overshoots.
    """
    metric = metric / jnp.trace(metric)
    tolerance = 16 * jnp.finfo(target.dtype).eps

    def newton(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        steps, shift, _ = carry
        factor = linalg.cholesky(linalg.add_ridge(metric, shift))
        point = target - shift * linalg.cholesky_solve(factor, target)
        length, whitened = linalg.norm(point), linalg.solve_lower(factor, point)
        shift += (length - 1) * length**2 / linalg.dot(whitened, whitened)
        return steps + 1, shift, point

    def outside(carry: tuple[Array, Array, Array]) -> Array:
        steps, _, point = carry
        return (steps < _MAX_NEWTON_STEPS) & (linalg.norm(point) > 1 + tolerance)

    _, _, point = lax.while_loop(outside, newton, (jnp.int32(0), jnp.zeros(()), target))
    return point / jnp.maximum(1, linalg.norm(point))


class _Search(NamedTuple):
    """A feasible point, and the sides that hold it: the first `num_held` entries of `sides`."""

    point: Vector
    sides: Int[Array, " d"]
    num_held: Int[Array, ""]
    multipliers: Vector
    steps: Int[Array, ""]
    done: Bool[Array, ""]


def _active_set(rows: Array, limits: Array, start: Vector, gradient: Vector | None) -> _Search:
    """Minimise <gradient, w>, or else |w|^2 / 2, over rows @ w <= limits, from a feasible start.

    Each step slides downhill along the sides held until another blocks it; at the bottom, it lets
    go of a side that pulls the wrong way. The rows have unit length.
    """
    dim, tolerance = len(start), 32 * jnp.finfo(start.dtype).eps
    slots = jnp.arange(dim, dtype=jnp.int32)

    def step(search: _Search) -> _Search:
        point, sides, num_held = search[:3]
        held, slope = slots < num_held, point if gradient is None else gradient
        basis, triangle = linalg.qr(jnp.where(held, rows[sides].T, 0))
        along = matmul(slope, basis)
        direction = -matmul(basis, jnp.where(held, 0, along))
        length, rates = linalg.norm(direction), matmul(rows, direction)

        is_free = ~((jnp.arange(len(rows))[:, None] == sides) & held).any(1)
        can_block = (
            is_free & (rates > tolerance * length) & (length > tolerance * linalg.norm(slope))
        )
        reach = jnp.where(can_block, jnp.maximum(limits - matmul(rows, point), 0) / rates, jnp.inf)
        blocked = reach.min() < (1 if gradient is None else jnp.inf)
        point += jnp.where(blocked, reach.min(), gradient is None) * direction

        multipliers = -linalg.solve_upper(triangle + jnp.diag(~held), jnp.where(held, along, 0))
        done = ~blocked & ~(multipliers.min() < -tolerance * linalg.norm(slope))
        grown = jnp.where(slots == num_held, reach.argmin().astype(jnp.int32), sides)
        shrunk = jnp.where(slots < multipliers.argmin(), sides, jnp.roll(sides, -1))
        sides = jnp.select([blocked, done], [grown, sides], shrunk)
        num_held += jnp.select([blocked, done], [1, 0], -1).astype(jnp.int32)
        return _Search(point, sides, num_held, multipliers, search.steps + 1, done)

    first = _Search(start, slots * 0, jnp.int32(0), start * 0, jnp.int32(0), jnp.bool(False))
    return lax.while_loop(lambda s: ~s.done & (s.steps < 20 * dim + 20), step, first)


def _unit_rows(rows: Array, limits: Array) -> tuple[Array, Array]:
    lengths = jnp.linalg.norm(rows, axis=1)
    return rows / lengths[:, None], limits / lengths


def onto_polytope(facets: Float[Array, "facets d"], target: Vector, metric: Matrix) -> Vector:
    """Project onto facets @ z <= 1. With M = F^T F, that finds the shortest w = F (z - y)."""

    def pulled_in(offset: Vector) -> Vector:
        return offset / jnp.maximum(1, matmul(facets, offset).max())

    factor = linalg.cholesky(metric / jnp.trace(metric))
    rows = matmul(facets, linalg.inverse(factor))
    start = matmul(factor, pulled_in(target) - target)
    search = _active_set(*_unit_rows(rows, 1 - matmul(facets, target)), start, None)
    return pulled_in(target + linalg.solve_upper(factor, search.point))


def lowest_vertex(facets: Float[Array, "facets d"], gradient: Vector) -> tuple[Vector, Array]:
    """Minimise <gradient, z> over facets @ z <= 1.

    Also returns the least slope of the edges that leave the minimizer; 0 if it is not unique.
    """
    rows, limits = _unit_rows(facets, jnp.ones(len(facets)))
    search = _active_set(rows, limits, jnp.zeros_like(gradient), gradient)
    edge_lengths = jnp.linalg.norm(linalg.inverse(rows[search.sides]), axis=0)
    slope = jnp.maximum(0, (search.multipliers / edge_lengths).min())
    return search.point, jnp.where(search.num_held == len(gradient), slope, 0)
