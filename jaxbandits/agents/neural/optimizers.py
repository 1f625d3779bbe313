"""Optimizer factories. Each imports Optax when called, to keep importing the package quick."""

from typing import TYPE_CHECKING

from jaxbandits.numerics.types import Real

if TYPE_CHECKING:
    from optax import GradientTransformation


def adam(step_size: Real) -> "GradientTransformation":
    """Return Adam with its usual constants."""
    import optax

    return optax.adam(step_size)


def nimble_adam(step_size: Real) -> "GradientTransformation":
    """Return Adam with a short memory of the gradients' size, which falls as the fit improves."""
    import optax

    return optax.adam(step_size, b1=0.92, b2=0.94)


def gradient_descent(step_size: Real) -> "GradientTransformation":
    """Return plain gradient descent."""
    import optax

    return optax.sgd(step_size)
