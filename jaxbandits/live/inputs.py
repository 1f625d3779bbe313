"""Checks of what a live run is told. They come before any change to its state."""

from typing import Any

import numpy as np

from jaxbandits.core import Agent, ArmsSpec, Cause, Context, Spec
from jaxbandits.core.arguments import check_length, finite_array, weight_vector


def check_magnitude(name: str, values: Any, dtype: np.dtype) -> None:
    """Refuse numbers whose squares, summed over a long run, would overflow."""
    if values is not None and (largest := abs(values).max()) > np.finfo(dtype).max ** 0.4:
        raise ValueError(f"{name} reaches {largest:.3g}, too large for {dtype}; use larger units")


def read_context(spec: Spec, dtype: np.dtype, shared: Any, arms: Any, **options: Any) -> Context:
    """Return the features of one round, or of a stack of `rounds=`."""
    if not isinstance(spec, ArmsSpec):
        if shared is not None or arms is not None:
            raise ValueError("a convex problem has no features; drop shared= and arms=")
        return Context()
    context = spec.read_context(shared, arms, **options)
    check_magnitude("shared", context.shared, dtype)
    check_magnitude("arms", context.arms, dtype)
    return Context(*(None if part is None else part.astype(dtype) for part in context))


def read_mask(spec: Spec, available: Any) -> Any:
    """Return which arms may be played."""
    mask = np.array(available)
    if not isinstance(spec, ArmsSpec):
        raise ValueError("a convex problem has no arms; drop available=")
    if mask.dtype != bool or mask.shape != (spec.num_arms,):
        raise ValueError(
            f"available={available!r:.80} is not a mask; pass True or False for each of the "
            f"{spec.num_arms} arms"
        )
    if not mask.any():
        raise ValueError("available masks every arm; leave one, or skip this round")
    return mask


def read_weights(spec: Spec, dtype: np.dtype, weights: Any) -> np.ndarray:
    """Return one round's preference."""
    if not isinstance(spec, ArmsSpec):
        raise ValueError("a convex problem has one objective; drop weights=")
    weights = weight_vector("weights", weights)
    check_length("weights", weights, spec.num_objectives)
    return weights.astype(dtype)


def read_outcomes(
    name: str, values: Any, agent: Agent, spec: Spec, dtype: np.dtype, rounds: tuple[int, ...] = ()
) -> np.ndarray:
    """Return the rewards or the loss of one round, or of a stack of them."""
    one = (spec.num_objectives,) if isinstance(spec, ArmsSpec) else ()
    if (shape := np.shape(values)) != rounds + one and (shape, one) != (rounds, (1,)):
        raise ValueError(f"{name} has shape {shape}; pass shape {rounds + one}")
    outcomes = finite_array(("entries",))(name, np.ravel(values))
    check_magnitude(name, outcomes, dtype)
    if not agent.accepts(outcomes):
        raise ValueError(
            f"{name}={values!r:.80} has {Cause.OUTCOME_OUT_OF_RANGE.text}; rescale it, or start "
            "an agent with a wider one"
        )
    return outcomes.astype(dtype).reshape(rounds + one)


def read_arms(spec: ArmsSpec, actions: Any) -> np.ndarray:
    """Return logged arms."""
    arms = finite_array(("rounds",))("actions", actions)
    if (wrong := (arms < 0) | (arms >= spec.num_arms) | (arms % 1 != 0)).any():
        raise ValueError(
            f"actions[{wrong.argmax()}]={arms[wrong.argmax()]:g} is not an arm; pass whole numbers "
            f"from 0 to {spec.num_arms - 1}"
        )
    return arms.astype(np.int32)
