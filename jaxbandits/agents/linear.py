"""Ridge regression with an upper confidence bound."""

from typing import ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxbandits.core import (
    Action,
    Agent,
    ArmsSpec,
    Context,
    Feedback,
    Observation,
    Scalarization,
    best_arm,
    field,
    static_field,
)
from jaxbandits.core.arguments import number, one_of
from jaxbandits.numerics.linalg import matmul

_MAX_ENTRIES = 2**28  # 1 GiB a trial in float32


class Ridge(NamedTuple):
    """Ridge regression of m targets on the same features.

    Attributes:
        coefficients: A^-1 X^T Y, where A = ridge I + X^T X.
        root: S, with A^-1 = S S^T. Whatever the rounding, that product is never indefinite.
    """

    coefficients: Float[Array, "d m"]
    root: Float[Array, "d d"]

    def predict(self, features: Float[Array, "*k d"]) -> tuple[Array, Array]:
        """Return the fitted targets, and the norm of the features in A^-1."""
        whitened = matmul(features, self.root)
        return matmul(features, self.coefficients), jnp.sqrt((whitened**2).sum(-1))

    def add(self, features: Float[Array, " d"], targets: Float[Array, " m"]) -> "Ridge":
        """Return the fit with one more sample (Potter's square-root update)."""
        whitened = matmul(features, self.root)
        share = 1 / (1 + (whitened**2).sum())
        gain = share * matmul(self.root, whitened)
        return Ridge(
            self.coefficients + jnp.outer(gain, targets - matmul(features, self.coefficients)),
            self.root - jnp.outer(gain / (1 + jnp.sqrt(share)), whitened),
        )


class LinearState(NamedTuple):
    """One model for all arms if they have features; otherwise a stack of one for each arm."""

    model: Ridge
    scalarization: Scalarization


class LinUCB(Agent):
    """LinUCB for any number of objectives; with several, the MONeural paper's MOSLB.

    Plays the arm whose upper bounds, <theta_i, x> + alpha |x|_{A^-1}, have the best
    scalarization. Arms with features share one model. Arms without get one each, on the shared
    features if there are any. No intercept is added.

    Attributes:
        exploration: alpha.
        ridge: The weight of the penalty, so that A starts at `ridge` I.
        pairing: How shared features s and an arm's features x combine when both are present.
            "concatenate" uses [x, s], the paper's baseline, in which s shifts all arms alike.
            "product" uses x (x) [s, 1], in which s can change the best arm.

    Reference:
        Li, Chu, Langford and Schapire, "A Contextual-Bandit Approach to Personalized News
        Article Recommendation", 2010.

    >>> import jax, jaxbandits as jb
    >>> env = jb.envs.QuadraticRewards()
    >>> jb.simulate(jb.agents.LinUCB(), env, jax.random.key(0), horizon=50).regret.shape
    (50,)
    """

    kinds: ClassVar = ("arms",)

    exploration: float = field(default=1.0, check=number(at_least=0))
    ridge: float = field(default=1.0, check=number(above=0))
    pairing: Literal["concatenate", "product"] = static_field(
        default="concatenate", check=one_of("concatenate", "product")
    )

    def check(self, spec: ArmsSpec) -> None:
        models, dim = self._sizes(spec)
        if (entries := (spec.num_arms if models else 1) * dim**2) > _MAX_ENTRIES:
            raise ValueError(
                f"LinUCB: {dim:,} features with pairing={self.pairing!r} need {entries:,} matrix "
                f"entries a trial, over the limit of {_MAX_ENTRIES:,}; use fewer features"
            )

    def init(self, key: PRNGKeyArray, spec: ArmsSpec) -> LinearState:
        models, dim = self._sizes(spec)
        root = jnp.broadcast_to(jnp.eye(dim) / jnp.sqrt(self.ridge), (*models, dim, dim))
        coefficients = jnp.zeros((*models, dim, spec.num_objectives))
        return LinearState(Ridge(coefficients, root), spec.scalarization)

    def scores(self, state: LinearState, context: Context) -> Float[Array, "k m"]:
        """Return each arm's upper bound on each objective."""
        means, widths = state.model.predict(self._features(context))
        return means + self.exploration * widths[:, None]

    def select(
        self, state: LinearState, key: PRNGKeyArray, obs: Observation
    ) -> tuple[LinearState, Action]:
        assert obs.weights is not None
        values = state.scalarization(self.scores(state, obs.context), obs.weights)
        return state, Action(best_arm(key, values, obs.context.available))

    def update(self, state: LinearState, key: PRNGKeyArray, feedback: Feedback) -> LinearState:
        features, arm = self._features(feedback.context), feedback.action.value
        if feedback.context.arms is not None:
            return state._replace(model=state.model.add(features[arm], feedback.outcome))
        own = jax.tree.map(lambda stack: stack[arm], state.model).add(features, feedback.outcome)
        model = jax.tree.map(lambda stack, new: stack.at[arm].set(new), state.model, own)
        return state._replace(model=model)

    def is_healthy(self, state: LinearState) -> Bool[Array, ""]:
        return jnp.isfinite(state.model.coefficients).all()

    def _sizes(self, spec: ArmsSpec) -> tuple[tuple[int, ...], int]:
        """Return the shape of the stack of models, and the number of features of each."""
        if not spec.arm_dim:
            return (spec.num_arms,), max(spec.shared_dim, 1)
        if self.pairing == "product":
            return (), spec.arm_dim * (spec.shared_dim + 1)
        return (), spec.arm_dim + spec.shared_dim

    def _features(self, context: Context) -> Array:
        if context.arms is None:
            return jnp.ones(1) if context.shared is None else context.shared
        if context.shared is None:
            return context.arms
        if self.pairing == "product":
            return jnp.kron(context.arms, jnp.append(context.shared, 1)[None])
        return context.concatenated()
