"""The regularized online Newton method."""

from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxbandits.core import (
    Action,
    Agent,
    ConvexSpec,
    Domain,
    Feedback,
    Observation,
    field,
    static_field,
)
from jaxbandits.core.settings import number, one_of, optional
from jaxbandits.numerics import linalg, sampling
from jaxbandits.numerics.batching import rarely

_BASELINE_RATE = 0.05


class Constants(NamedTuple):
    """The paper's constants, as resolved for one problem."""

    eta: Float[Array, ""]
    lam: Float[Array, ""]
    sigma: Float[Array, ""]
    gamma: Float[Array, ""]
    penalty: Float[Array, ""]  # G R, the slope of the convex extension

    def ridge(self, updates: Any) -> Float[Array, ""]:
        """The part of the precision that is a multiple of I."""
        return self.sigma**-2 + self.eta * self.gamma * updates


class RONMState(NamedTuple):
    """A Gaussian over offsets from the domain's centre.

    Attributes:
        mean: mu.
        curvature: The precision less its ridge. Kept apart, because in float32 each round's
            eta gamma would be rounded away against their sum.
        factor: The upper triangular F with precision = F^T F.
        baseline: What the next loss is compared with.
        guarded: The number of updates that the guard has shortened.
    """

    mean: Float[Array, " d"]
    curvature: Float[Array, "d d"]
    factor: Float[Array, "d d"]
    baseline: Float[Array, ""]
    guarded: Int[Array, ""]
    constants: Constants
    domain: Domain


class Draw(NamedTuple):
    """What `update` must know of the Gaussian draw X behind an action."""

    standard: Float[Array, " d"]  # u, with X = mu + F^-1 u
    stretch: Float[Array, ""]  # pi+(X), the factor by which X overshot the domain


class RONM(Agent):
    """The regularized online Newton method, for convex losses with vanishing noise.

    Each round draws X from N(mu, Sigma), plays it (scaled back into the domain if need be),
    estimates the gradient g and Hessian H of a smoothed loss from the one value seen, and sets

        Sigma^-1 <- Sigma^-1 + eta (H / 2 + gamma I)
        mu <- the point of the domain nearest to mu - eta Sigma g, in the norm of Sigma^-1

    Constants left at `None` follow from the spec's d, R, G, rho and nu, as shown below.

    Attributes:
        step_size: eta. 1 / (4 d nu^2 / rho + G R), doubled with the running baseline.
        smoothing: lambda. 1 / (4 sqrt(d)).
        initial_std: sigma. R / sqrt(d).
        regularization: gamma. rho.
        baseline: What a loss is compared with. "running", a running mean, nearly halves regret
            and ignores the loss's offset. "previous" is the paper's Y_{t-1}, and needs f >= 0.

    Reference:
        Zhan, Xin, Jin and Zhang, "A Regularized Online Newton Method for Stochastic Convex
        Bandits with Linear Vanishing Noise", Algorithm 1.

    >>> import jax, jaxbandits as jb
    >>> bowl = jb.envs.ConvexBandit(jb.losses.Quadratic([0.3, 0.4]), jb.domains.Ball(dim=2))
    >>> trial = jb.simulate(jb.agents.RONM(), bowl, jax.random.key(0), horizon=10_000)
    >>> bool(trial.regret[-1] < 200)
    True
    """

    kinds: ClassVar = ("convex",)

    step_size: float | None = field(default=None, check=optional(number(above=0)))
    smoothing: float | None = field(default=None, check=optional(number(above=0, below=1)))
    initial_std: float | None = field(default=None, check=optional(number(above=0)))
    regularization: float | None = field(default=None, check=optional(number(at_least=0)))
    baseline: Literal["running", "previous"] = static_field(
        default="running", check=one_of("running", "previous")
    )

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Algorithm 1 as published, with the practical constants and the guard."""
        return cls(baseline="previous").replace(**changes)

    def init(self, key: PRNGKeyArray, spec: ConvexSpec) -> RONMState:
        constants, dim = self._constants(spec), spec.domain.dim
        return RONMState(
            mean=jnp.zeros(dim),
            curvature=jnp.zeros((dim, dim)),
            factor=jnp.eye(dim) / constants.sigma,
            baseline=jnp.zeros(()),
            guarded=jnp.int32(0),
            constants=constants,
            domain=spec.domain,
        )

    def select(
        self, state: RONMState, key: PRNGKeyArray, obs: Observation
    ) -> tuple[RONMState, Action]:
        standard = sampling.normal(key, state.mean.shape)
        offset = linalg.add_scaled(state.mean, 1.0, linalg.solve_upper(state.factor, standard))
        stretch = jnp.maximum(1, state.domain.gauge(offset))
        return state, Action(state.domain.midpoint + offset / stretch, Draw(standard, stretch))

    def update(self, state: RONMState, key: PRNGKeyArray, feedback: Feedback) -> RONMState:
        if not isinstance(draw := feedback.action.memo, Draw):
            raise ValueError("RONM learns only from its own last action; pass that action back")
        eta, lam, *_ = constants = state.constants
        dim, widen = len(state.mean), 1 / (1 - lam)
        difference, baseline = self._centre(state, draw, feedback)  # Z_t

        square = linalg.dot(draw.standard, draw.standard)
        ratio = jnp.exp(dim * jnp.log(widen) - (widen**2 - 1) * square / 2)  # R_t

        # With v = Sigma^-1 (X - mu) / (1 - lambda), the estimators are
        # eta g = a v and eta H / 2 = c (v v^T - Sigma^-1).
        v = linalg.vecmat(widen * draw.standard, state.factor)
        a = eta * ratio * difference * widen
        c = a * lam * widen / 2

        # The guard: no eigenvalue of the precision moves by more than half, so it stays positive.
        excess = 2 * jnp.abs(c) * jnp.maximum(1, widen**2 * square - 1)
        a, c = a / jnp.maximum(1, excess), c / jnp.maximum(1, excess)

        curvature = linalg.blend_outer(state.curvature, constants.ridge(feedback.serial), c, v)
        ridge = constants.ridge(feedback.serial + 1)
        factor = linalg.cholesky(linalg.add_ridge(curvature, ridge))

        mean = linalg.add_scaled(state.mean, -a, linalg.cholesky_solve(factor, v))
        mean = rarely(state.domain.gauge(mean) > 1, _project, mean, state.domain, curvature, ridge)
        return state._replace(
            mean=mean,
            curvature=curvature,
            factor=factor,
            baseline=baseline,
            guarded=state.guarded + (excess > 1),
        )

    def diagnostics(self, state: RONMState) -> dict[str, Array]:
        spectrum = jnp.linalg.svdvals(state.factor) ** 2
        return {
            "mean": state.domain.midpoint + state.mean,
            "least_precision": spectrum[-1],
            "greatest_precision": spectrum[0],
            "guarded": state.guarded,
        }

    def is_healthy(self, state: RONMState) -> Bool[Array, ""]:
        # Back substitution ends at entry 0, so a NaN anywhere in the update reaches it.
        return jnp.isfinite(state.mean[0])

    def _constants(self, spec: ConvexSpec) -> Constants:
        dim, radius = spec.domain.dim, spec.domain.outer_radius
        penalty = spec.lipschitz * radius
        eta = 1 / (4 * dim * spec.noise_slope**2 / spec.growth + penalty)
        pairs = (
            (self.step_size, 2 * eta if self.baseline == "running" else eta),
            (self.smoothing, 1 / (4 * dim**0.5)),
            (self.initial_std, radius / dim**0.5),
            (self.regularization, spec.growth),
            (None, penalty),
        )
        return Constants(*(jnp.asarray(d if given is None else given, float) for given, d in pairs))

    def _centre(self, state: RONMState, draw: Draw, feedback: Feedback) -> tuple[Array, Array]:
        """Return the extended loss less its baseline, and the next baseline."""

        def extend(loss: Array) -> Array:
            return draw.stretch * loss + state.constants.penalty * (draw.stretch - 1)

        if self.baseline == "previous":
            extended = extend(feedback.outcome)
            return extended - state.baseline, extended
        surprise = feedback.outcome - state.baseline
        rate = jnp.maximum(_BASELINE_RATE, 1 / (feedback.serial + 1))
        return jnp.where(feedback.serial > 0, extend(surprise), 0), state.baseline + rate * surprise


def _project(mean: Array, domain: Domain, curvature: Array, ridge: Array) -> Array:
    return domain.project(mean, linalg.add_ridge(curvature, ridge))
