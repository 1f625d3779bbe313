"""What a learner may know about its problem: never the minimizer or the reward function."""

from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxbandits.core.arguments import finite_array, instance_of, integer
from jaxbandits.core.choice import Scalarization
from jaxbandits.core.domain import Domain
from jaxbandits.core.messages import Context, Observation
from jaxbandits.core.settings import Settings, field, static_field
from jaxbandits.numerics.types import Index, Real


class _Spec(Settings):
    def as_state(self) -> Self:
        """Return the spec with arrays for leaves, to keep in an agent's state."""
        return jax.tree.map(jnp.asarray, self)


class ArmsSpec(_Spec):
    """Choose one of K arms and get a reward for each of m objectives; higher is better.

    Attributes:
        horizon: The number of rounds. It may be traced, so it must not set a shape.
        num_arms: K.
        num_objectives: m.
        shared_dim: The number of features that all arms share, or 0.
        arm_dim: The number of features of each arm, or 0.
        scalarization: How a round's weights rank reward vectors.
    """

    kind: ClassVar[str] = "arms"

    horizon: Index
    scalarization: Scalarization = field(
        check=instance_of(Scalarization, "jb.scalarizations.Linear()")
    )
    num_arms: int = static_field(check=integer())
    num_objectives: int = static_field(check=integer())
    shared_dim: int = static_field(check=integer(at_least=0))
    arm_dim: int = static_field(check=integer(at_least=0))

    def blank_context(self) -> Context:
        """Return zeros in the shape of a round's features."""
        return Context(
            shared=jnp.zeros(self.shared_dim) if self.shared_dim else None,
            arms=jnp.zeros((self.num_arms, self.arm_dim)) if self.arm_dim else None,
        )

    def blank_observation(self) -> Observation:
        """Return a first round with no features but zeros, and equal weights."""
        weights = jnp.full(self.num_objectives, 1 / self.num_objectives, float)
        return Observation(jnp.int32(0), self.blank_context(), weights)

    def blank_action(self) -> Array:
        """Return an arm."""
        return jnp.int32(0)

    def blank_outcome(self) -> Array:
        """Return zeros in the shape of a round's rewards."""
        return jnp.zeros(self.num_objectives)

    def rank(self, rewards: Float[Array, "k m"], obs: Observation) -> Float[Array, " k"]:
        """Return numbers that put reward vectors in the order of this round's preference."""
        assert obs.weights is not None
        return self.scalarization.rank(rewards, obs.weights)

    def read_context(
        self, shared: Any, arms: Any, *, rounds: int | None = None, any_arms: bool = False
    ) -> Context:
        """Return a user's features as a context, for one round or a stack of `rounds`.

        With `any_arms`, arms that have features need not be as many as the spec's.
        """

        def read(name: str, value: Any, **sizes: int) -> Any:
            sizes = sizes if rounds is None else {"rounds": rounds} | sizes
            if not sizes["features"]:
                if value is not None:
                    raise ValueError(f"{name}= was given, but this problem has no such features")
                return None
            if value is None:
                raise ValueError(f"{name}= is missing; pass features of shape {sizes}")
            array = finite_array(tuple(sizes))(name, value)
            if any_arms and "arms" in sizes:
                sizes["arms"] = array.shape[-2]
            if array.shape != tuple(sizes.values()):
                raise ValueError(f"{name} has shape {array.shape}; pass features of shape {sizes}")
            return array

        return Context(
            read("shared", shared, features=self.shared_dim),
            read("arms", arms, arms=self.num_arms, features=self.arm_dim),
        )


class LossConstants(NamedTuple):
    """What is declared of a loss, in normalised coordinates. `None` is not known.

    Attributes:
        lipschitz: G, a bound on its slope over the domain.
        growth: rho, such that f(z) - f(z*) >= rho |z - z*|^2 / 2. It may be 0.
        strong_convexity: alpha, such that f(z) - alpha |z|^2 / 2 is convex.
        sharpness: beta, such that f(z) - f(z*) >= beta |z - z*|^exponent.
        exponent: The paper's l.
        intercept: For a linear loss alone, its value at the domain's midpoint.
    """

    lipschitz: Any = None
    growth: Any = None
    strong_convexity: Any = None
    sharpness: Any = None
    exponent: Any = None
    intercept: Any = None


class NoiseConstants(NamedTuple):
    """What is declared of the noise: its standard deviation is at most floor + slope |z - z*|.

    Attributes:
        slope: nu. The RONM paper has 1.
        floor: 0 where the noise vanishes at the minimizer.
        spread: The constants of E|y - y'|, for two queries at one point, seen as a loss; with the
            slope of that quantity's own noise. `None` unless it is convex and least at z*.
    """

    slope: Real
    floor: Real
    spread: tuple[LossConstants, Real] | None = None


class ConvexSpec(_Spec):
    """Choose a point of a domain and get a loss; lower is better.

    Attributes:
        horizon: The number of rounds. It may be traced, so it must not set a shape.
        domain: Where actions lie.
    """

    kind: ClassVar[str] = "convex"

    horizon: Index
    domain: Domain
    loss: LossConstants
    noise: NoiseConstants

    def blank_observation(self) -> Observation:
        """Return a first round."""
        return Observation(jnp.int32(0))

    def blank_action(self) -> Array:
        """Return zeros in the shape of a point."""
        return jnp.zeros(self.domain.dim)

    def blank_outcome(self) -> Array:
        """Return a loss of zero."""
        return jnp.zeros(())

    def require(self, agent: object, *names: str, otherwise: str = "") -> None:
        """Raise unless these constants of the loss are declared."""
        for name in names:
            if getattr(self.loss, name) is None:
                raise ValueError(
                    f"{type(agent).__name__} needs the loss's {name}, which is not declared; pass "
                    f"{name}= to jb.losses.Function or jb.Live.convex{otherwise}"
                )


Spec = ArmsSpec | ConvexSpec
