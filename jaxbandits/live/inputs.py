"""Checks of what a live run is told. They come before any change to its state."""

import functools
import math
from typing import Any

import numpy as np

from jaxbandits.core import Agent, ArmsSpec, Cause, Context, Spec
from jaxbandits.core.arguments import check_length, finite_array, weight_vector


@functools.cache
def _limit(dtype: np.dtype) -> float:
    """Return a size past which squares, summed over a long run, could overflow."""
    return float(np.finfo(dtype).max) ** 0.4


def _cast(name: str, values: Any, dtype: np.dtype) -> Any:
    if values is not None and (largest := abs(values).max()) > _limit(dtype):
        raise ValueError(f"{name} reaches {largest:.3g}, too large for {dtype}; use larger units")
    return None if values is None else values.astype(dtype)


def _is_plain(value: Any, shape: tuple[int, ...], dtype: np.dtype) -> bool:
    """Say, faster than the full checks could, that they would pass floats of this shape."""
    if 0 in shape:
        return value is None
    is_floats = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return is_floats and value.shape == shape and abs(value).max() <= _limit(dtype)


def read_context(
    spec: Spec, dtype: np.dtype, shared: Any, arms: Any, rounds: int | None = None
) -> Context:
    """Return the features of one round, or of a stack of them."""
    if not isinstance(spec, ArmsSpec):
        if shared is not None or arms is not None:
            raise ValueError("a convex problem has no features; drop shared= and arms=")
        return Context()
    shapes = (spec.shared_dim,), (spec.num_arms, spec.arm_dim)
    if not rounds and _is_plain(shared, shapes[0], dtype) and _is_plain(arms, shapes[1], dtype):
        return Context(*[None if x is None else x.astype(dtype) for x in (shared, arms)])
    context = spec.read_context(shared, arms, rounds=rounds)
    return Context(_cast("shared", context.shared, dtype), _cast("arms", context.arms, dtype))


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
    if isinstance(values, float) and math.prod(rounds + one) == 1 and abs(values) <= _limit(dtype):
        outcomes = np.array([values], dtype)
    elif (shape := np.shape(values)) == rounds + one or (shape, one) == (rounds, (1,)):
        outcomes = _cast(name, finite_array(("entries",))(name, np.ravel(values)), dtype)
    else:
        raise ValueError(f"{name} has shape {shape}; pass shape {rounds + one}")
    if not agent.accepts(outcomes):
        raise ValueError(
            f"{name}={values!r:.80} has {Cause.OUTCOME_OUT_OF_RANGE.text}; rescale it, or start "
            "an agent with a wider one"
        )
    return outcomes.reshape(rounds + one)


def read_arms(spec: ArmsSpec, actions: Any) -> np.ndarray:
    """Return logged arms."""
    arms = finite_array(("rounds",))("actions", actions)
    if (wrong := (arms < 0) | (arms >= spec.num_arms) | (arms % 1 != 0)).any():
        raise ValueError(
            f"actions[{wrong.argmax()}]={arms[wrong.argmax()]:g} is not an arm; pass whole numbers "
            f"from 0 to {spec.num_arms - 1}"
        )
    return arms.astype(np.int32)
