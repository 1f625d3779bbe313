"""MONeural-UCB and MONeural-TS: one implementation, which differs in how it explores."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxbandits.agents.neural import optimizers
from jaxbandits.agents.neural.encoding import Encoded, Scaler, encode
from jaxbandits.agents.neural.history import Samples
from jaxbandits.agents.neural.model import Gradients, Model, Params
from jaxbandits.core import (
    Action,
    Agent,
    ArmsSpec,
    Context,
    Feedback,
    Observation,
    best_arm,
    field,
    static_field,
)
from jaxbandits.core.arguments import (
    function,
    integer,
    integers,
    is_concrete,
    number,
    one_of,
    optional,
)
from jaxbandits.numerics import sampling
from jaxbandits.numerics.types import Index, Real

_ERROR_RATE = 0.1  # of the running squared prediction error
_WARM_UP = 20  # early on, the average of the weights spans the last 1/20 of the rounds


class NeuralState(NamedTuple):
    """The first five fields have a leading axis of objectives, each with its own network.

    Attributes:
        params: theta.
        average: A running average of theta, if the agent acts with one.
        optimizer: The optimizer's state.
        design: The diagonal of U.
        error: The running squared error of predictions, made before seeing their rewards.
    """

    params: Params
    average: Params | None
    optimizer: Any
    design: Params
    error: Float[Array, " m"]
    history: Samples
    scaler: Scaler | None
    spec: ArmsSpec

    @property
    def acting(self) -> Params:
        """The parameters that choose arms."""
        return self.params if self.average is None else self.average


class MONeural(Agent, kw_only=True):
    """What `MONeuralUCB` and `MONeuralTS` share.

    Each objective has a network f with gradient g, and a diagonal matrix U that sums g g^T over
    the arms played. Each round takes one optimizer step on the mean squared error.

    Attributes:
        exploration: gamma for UCB, rho for TS.
        ridge: kappa, so that U starts at kappa I.
        step_size: eta.
        weight_decay: Times theta, it is added to the gradient.
        adaptive: In round t with d inputs, divide the step size by sqrt(d (1 + t/100)), and
            multiply the weight decay by the running squared error over sqrt(0.1 + t/1000).
        averaging: Act with a running average of theta that decays at this rate. `None` acts
            with theta itself.
        hidden: The width of each hidden layer.
        batch_size: Samples in each step, the newest among them. `None` takes the whole history.
        capacity: How many of the latest samples are kept.
        optimizer: Makes an Optax optimizer from a step size, as `optax.sgd` does.
        standardize: Work with z-scores of features and rewards, by running moments.
        symmetric: Start each network at f = 0, with twin halves.
        pairing: How shared features s and an arm's features x combine when both are present.
            "product" is <f(s), [x, 1]>: one pass for all arms, but linear in x. "concatenate"
            is f([x, s]).

    Reference:
        Cheng, Xue, Lu, Cui and Zhang, "Multi-Objective Neural Bandits with Random
        Scalarization", IJCAI 2025.
    """

    kinds: ClassVar = ("arms",)
    _trains_before_design: ClassVar[bool]

    exploration: float = field(check=number(at_least=0))
    ridge: float = field(default=1.0, check=number(above=0))
    step_size: float = field(default=0.15, check=number(above=0))
    weight_decay: float = field(default=0.022, check=number(at_least=0))
    adaptive: bool = static_field(default=True, check=one_of(True, False))
    averaging: float | None = field(default=0.99, check=optional(number(at_least=0, below=1)))
    hidden: tuple[int, ...] = static_field(default=(64,), check=integers)
    batch_size: int | None = static_field(default=32, check=optional(integer()))
    capacity: int = static_field(default=10_000, check=integer())
    optimizer: Callable[[Real], Any] = static_field(
        default=optimizers.nimble_adam, check=function("optax.adam, without calling it")
    )
    standardize: bool = static_field(default=True, check=one_of(True, False))
    symmetric: bool = static_field(default=True, check=one_of(True, False))
    pairing: Literal["product", "concatenate"] = static_field(
        default="product", check=one_of("product", "concatenate")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.symmetric and any(width % 2 for width in self.hidden):
            raise ValueError(
                f"{type(self).__name__}: hidden={self.hidden} cannot split into twin halves; "
                "use even widths, or symmetric=False"
            )

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The algorithm as the paper's experiments ran it, with the settings of Section 6.1."""
        return cls(
            exploration=0.1,
            step_size=0.005,
            weight_decay=1e-3,
            adaptive=False,
            averaging=None,
            hidden=(100,),
            batch_size=None,
            optimizer=optimizers.adam,
            standardize=False,
            symmetric=False,
            pairing="concatenate",
        ).replace(**changes)

    def check(self, spec: ArmsSpec) -> None:
        if self.batch_size is None and is_concrete(spec.horizon) and spec.horizon > self.capacity:
            raise ValueError(
                f"{type(self).__name__} trains on its whole history, but capacity={self.capacity} "
                f"is below horizon={spec.horizon}; pass capacity={spec.horizon}, or a batch_size"
            )

    def init(self, key: PRNGKeyArray, spec: ArmsSpec) -> NeuralState:
        arms = encode(spec.blank_context(), spec.num_arms, self.pairing)
        keys = jax.random.split(key, spec.num_objectives)
        params = jax.vmap(self._model(arms).init, (0, None))(keys, arms)
        return NeuralState(
            params=params,
            average=None if self.averaging is None else params,
            optimizer=jax.vmap(self.optimizer(self.step_size).init)(params),
            design=jax.tree.map(lambda leaf: jnp.full_like(leaf, self.ridge), params),
            error=jnp.ones(spec.num_objectives),
            history=Samples(arms, jnp.zeros((1, spec.num_objectives))).buffer(self.capacity),
            scaler=Scaler.empty(arms, spec) if self.standardize else None,
            spec=jax.tree.map(jnp.asarray, spec),
        )

    def scores(self, state: NeuralState, key: PRNGKeyArray, context: Context) -> Array:
        """Return each arm's upper bound or sample for each objective, in the rewards' units."""
        arms = encode(context, state.spec.num_arms, self.pairing)
        if state.scaler is not None:
            arms = state.scaler.standardize(arms)
        gradients = self._gradients(state, arms)
        widths = jnp.sqrt(jax.vmap(Gradients.variance)(gradients, state.design))
        scores = (gradients.predictions + self.exploration * self._bonus(key, widths)).T
        return scores if state.scaler is None else state.scaler.rewards.restore(scores)

    def select(
        self, state: NeuralState, key: PRNGKeyArray, obs: Observation
    ) -> tuple[NeuralState, Action]:
        assert obs.weights is not None
        explore_key, tie_key = jax.random.split(key)
        values = state.spec.scalarization(self.scores(state, explore_key, obs.context), obs.weights)
        return state, Action(best_arm(tie_key, values, obs.context.available))

    def update(self, state: NeuralState, key: PRNGKeyArray, feedback: Feedback) -> NeuralState:
        serial, context, action, rewards = feedback
        arms = encode(context, state.spec.num_arms, self.pairing)
        scaler = None if state.scaler is None else state.scaler.add(arms, rewards, serial)
        sample = Samples(arms.only(action.value), rewards[None])
        state = state._replace(history=state.history.store(serial, sample), scaler=scaler)

        played, targets = sample.scaled(scaler)
        gradients = self._gradients(state, played)
        miss = (gradients.predictions[:, 0] - targets[0]) ** 2
        rate = jnp.maximum(_ERROR_RATE, 1 / (serial + 2))
        state = state._replace(error=state.error + rate * (miss - state.error))

        state = self._train(state, key, serial)
        if self._trains_before_design:
            gradients = self._gradients(state, played)
        return state._replace(design=jax.vmap(Gradients.added_to)(gradients, state.design))

    def diagnostics(self, state: NeuralState) -> dict[str, Array]:
        variance = 1 if state.scaler is None else state.scaler.rewards.variance
        return {"prediction_error": jnp.sqrt(state.error * variance)}

    def is_healthy(self, state: NeuralState) -> Bool[Array, ""]:
        # The output's bias receives every prediction's error, so a NaN anywhere reaches it.
        return jnp.isfinite(state.params[str(len(self.hidden))]["bias"]).all()

    @abc.abstractmethod
    def _bonus(self, key: PRNGKeyArray, widths: Float[Array, "m k"]) -> Float[Array, "m k"]:
        """Return what is added to f for each unit of `exploration`, given |g|_{U^-1}."""

    def _model(self, arms: Encoded) -> Model:
        return Model.build(arms, self.hidden, self.symmetric)

    def _gradients(self, state: NeuralState, arms: Encoded) -> Gradients:
        return jax.vmap(self._model(arms).gradients, (0, None))(state.acting, arms)

    def _loss_gradient(self, state: NeuralState, key: PRNGKeyArray, count: Index) -> Params:
        """Return the gradient of each network's mean squared error."""

        def loss(params: Params, arms: Encoded, targets: Array, weights: Real) -> Array:
            return (weights * (self._model(arms).predict(params, arms) - targets) ** 2).sum()

        def gradient(samples: Samples, weights: Real) -> Params:
            each = jax.vmap(jax.grad(loss), (0, None, 1, None))
            return each(state.params, *samples.scaled(state.scaler), weights)

        if self.batch_size is None:
            return state.history.average(gradient, count, like=state.params)
        return gradient(state.history.draw(key, count, self.batch_size), 1 / self.batch_size)

    def _train(self, state: NeuralState, key: PRNGKeyArray, t: Index) -> NeuralState:
        import optax

        step_size: Real = self.step_size
        decay = jnp.full_like(state.error, self.weight_decay)
        if self.adaptive:
            step_size /= jnp.sqrt(state.history.arms.inputs.shape[1] * (1 + t / 100))
            decay *= state.error / jnp.sqrt(0.1 + t / 1000)

        def descend(params: Params, gradient: Params, moments: Any, decay: Array) -> Any:
            gradient = optax.tree.add_scale(gradient, decay, params)
            updates, moments = self.optimizer(step_size).update(gradient, moments, params)
            return optax.apply_updates(params, updates), moments

        gradient = self._loss_gradient(state, key, t + 1)
        params, moments = jax.vmap(descend)(state.params, gradient, state.optimizer, decay)
        state = state._replace(params=params, optimizer=moments)
        if self.averaging is None:
            return state
        rate = jnp.maximum(1 - self.averaging, _WARM_UP / (_WARM_UP + t + 1))
        return state._replace(average=optax.incremental_update(params, state.average, rate))


class MONeuralUCB(MONeural, kw_only=True):
    """Algorithm 1: play the arm whose bounds f + gamma |g|_{U^-1} scalarize best.

    With one objective it is NeuralUCB. `MONeural` lists the settings.

    >>> import jaxbandits as jb
    >>> agent = jb.agents.MONeuralUCB.paper(exploration=0.01)
    >>> agent.hidden, agent.exploration
    ((100,), 0.01)
    """

    _trains_before_design: ClassVar = False

    exploration: float = field(default=0.2, check=number(at_least=0))

    def _bonus(self, key: PRNGKeyArray, widths: Float[Array, "m k"]) -> Float[Array, "m k"]:
        return widths


class MONeuralTS(MONeural, kw_only=True):
    """Algorithm 2: play the arm whose draws from N(f, rho^2 kappa |g|^2_{U^-1}) scalarize best.

    With one objective it is NeuralTS. `MONeural` lists the settings.
    """

    _trains_before_design: ClassVar = True

    exploration: float = field(default=0.05, check=number(at_least=0))

    def _bonus(self, key: PRNGKeyArray, widths: Float[Array, "m k"]) -> Float[Array, "m k"]:
        return jnp.sqrt(self.ridge) * widths * sampling.normal(key, widths.shape)
