"""A linear bandit on the sphere, for vanishing noise."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxbandits.agents.convex.local_search import as_state
from jaxbandits.core import Action, Agent, ConvexSpec, Feedback, Observation, field
from jaxbandits.core.arguments import number
from jaxbandits.domains.round import RoundDomain
from jaxbandits.numerics import sampling
from jaxbandits.numerics.linalg import matmul


class SphereState(NamedTuple):
    """Weighted least squares for theta, the direction in which the loss falls.

    Attributes:
        estimate: The fitted theta.
        basis: The design matrix V's eigenvectors in rows, from the greatest eigenvalue down.
        roots: The square roots of its eigenvalues, which keep twice the digits.
        batch: The offsets now being played, one a round.
        rewards: Theirs so far.
    """

    estimate: Float[Array, " d"]
    basis: Float[Array, "d d"]
    roots: Float[Array, " d"]
    batch: Float[Array, "n d"]
    rewards: Float[Array, " n"]
    spec: ConvexSpec


class LinUCBVN(Agent, kw_only=True):
    """LinUCB-VN, for a linear loss on a ball or an ellipsoid. It plays only on the boundary.

    Each batch plays theta +- v / sqrt(lambda_min(V)), scaled to unit length, for the d - 1 least
    eigenvectors v of V. It then enters a least-squares fit with a weight that grows as
    sqrt(lambda_max(V)), since the noise falls as the plays close in.

    We had only the source's abstract. The batch and the form of the weight are from memory, and
    the weight's constant is ours: it makes the estimate's error match the batch's width.

    Attributes:
        weight_scale: Multiplies the weight.
        ridge: V starts at `ridge` I.

    Reference:
        Lumbreras and Tomamichel, "Linear bandits with polylogarithmic minimax regret", 2024.
    """

    kinds: ClassVar = ("convex",)

    weight_scale: float = field(default=1.0, check=number(above=0))
    ridge: float = field(default=2.0, check=number(above=0))

    def check(self, spec: ConvexSpec) -> None:
        domain = spec.domain
        if spec.loss.intercept is None or not isinstance(domain, RoundDomain) or domain.rank < 2:
            raise ValueError(
                "LinUCBVN needs jb.losses.Linear on a Ball or an Ellipsoid of dim 2 or more; use "
                "RONM for other problems"
            )

    def init(self, key: PRNGKeyArray, spec: ConvexSpec) -> SphereState:
        dim = spec.domain.rank
        basis = jnp.linalg.qr(sampling.normal(key, (dim, dim)))[0]
        roots = jnp.full(dim, jnp.sqrt(self.ridge), float)
        batch = _batch(basis[0], basis, roots)
        return SphereState(
            jnp.zeros(dim), basis, roots, batch, jnp.zeros(len(batch)), as_state(spec)
        )

    def select(
        self, state: SphereState, key: PRNGKeyArray, obs: Observation
    ) -> tuple[SphereState, Action]:
        return state, Action(state.spec.domain.point(state.batch[obs.round % len(state.batch)]))

    def update(self, state: SphereState, key: PRNGKeyArray, feedback: Feedback) -> SphereState:
        loss, place = state.spec.loss, feedback.serial % len(state.batch)
        reward = (
            loss.intercept - feedback.outcome
        ) / loss.lipschitz  # <theta, z>, with |theta| = 1
        state = state._replace(
            rewards=jnp.where(jnp.arange(len(state.batch)) == place, reward, state.rewards)
        )
        return lax.cond(place == len(state.batch) - 1, self._fit, lambda same: same, state)

    def diagnostics(self, state: SphereState) -> dict[str, Array]:
        return {"mean": state.spec.domain.point(_unit(state.estimate))}

    def is_healthy(self, state: SphereState) -> Bool[Array, ""]:
        return jnp.isfinite(state.estimate[0])

    def _fit(self, state: SphereState) -> SphereState:
        size, noise = (
            len(state.batch),
            jax.tree.map(lambda x: x / state.spec.loss.lipschitz, state.spec.noise),
        )
        squared_width = size**0.5 / (2 * state.roots[0])
        weight = self.weight_scale / (squared_width * (size * noise.slope**2 + 1) + noise.floor**2)

        stacked = jnp.vstack([state.roots[:, None] * state.basis, jnp.sqrt(weight) * state.batch])
        left, roots, basis = jnp.linalg.svd(stacked, full_matrices=False)
        misses = jnp.sqrt(weight) * (state.rewards - matmul(state.batch, state.estimate))
        estimate = state.estimate + matmul(matmul(misses, left[-size:]) / roots, basis)
        batch = _batch(jnp.where(estimate.any(), estimate, basis[0]), basis, roots)
        return state._replace(estimate=estimate, basis=basis, roots=roots, batch=batch)


def _unit(vectors: Array) -> Array:
    lengths = jnp.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / jnp.where(lengths == 0, 1, lengths)


def _batch(estimate: Array, basis: Array, roots: Array) -> Array:
    sideways = basis[1:] / roots[-1]
    return _unit(_unit(estimate) + jnp.vstack([sideways, -sideways]))
