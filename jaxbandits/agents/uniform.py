"""The baseline that learns nothing."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jaxbandits.core import Action, Agent, ArmsSpec, Feedback, Observation, Spec, best_arm


class Uniform(Agent):
    """Plays an available arm, or a point of the domain, uniformly at random."""

    kinds: ClassVar = ("arms", "convex")

    def init(self, key: PRNGKeyArray, spec: Spec) -> Spec:
        return spec.as_state()

    def select(self, state: Spec, key: PRNGKeyArray, obs: Observation) -> tuple[Spec, Action]:
        if isinstance(state, ArmsSpec):
            return state, Action(best_arm(key, jnp.zeros(state.num_arms), obs.context.available))
        return state, Action(state.domain.point_inside(state.domain.draw(key)))

    def update(self, state: Spec, key: PRNGKeyArray, feedback: Feedback) -> Spec:
        return state
