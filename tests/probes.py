"""Tiny agents and environments whose behaviour is known in closed form."""

import contextlib
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

import jaxbandits as jb


def bowl(dim=2, **loss):
    minimizer = np.full(dim, 0.5 / dim**0.5)
    return jb.envs.ConvexBandit(jb.losses.Quadratic(minimizer, **loss), jb.domains.Ball(dim))


class Stay(jb.Agent):
    """Always plays one arm."""

    kinds: ClassVar = ("arms",)
    arm: float = 0.0

    def init(self, key, spec):
        return jnp.zeros(())

    def select(self, state, key, obs):
        return state, jb.Action(jnp.int32(self.arm))

    def update(self, state, key, answer):  # users name arguments as they like
        return state + answer.outcome[0]


class Ladder(jb.envs.ArmsEnvironment):
    """Arm k pays k * gap, with noise."""

    gap: float = 1.0
    noise: float = 0.0
    num_arms: int = jb.static_field(default=3)

    def draw_arms(self, instance, key, round):
        return jb.Context(), self.gap * jnp.arange(self.num_arms, dtype=float)[:, None]

    def draw_reward(self, key, mean):
        return mean + self.noise * jax.random.normal(key, mean.shape)


class Features(jb.envs.ArmsEnvironment):
    """Random features of either kind or both, with rewards that use all that is shown."""

    shared: bool = jb.static_field(default=True)
    own: bool = jb.static_field(default=True)

    def draw_arms(self, instance, key, round):
        draws = jax.random.normal(key, (5, 3))
        shared = draws[0] if self.shared else jnp.ones(3)
        arms = draws[1:] if self.own else jnp.eye(4, 3) - 0.5
        means = jnp.stack([arms @ shared, arms[:, 0]], axis=1)
        return jb.Context(shared if self.shared else None, arms if self.own else None), means


@contextlib.contextmanager
def counting_compilations():
    """Give a list that gains an entry for each executable that XLA builds."""
    built = []

    def listen(event, duration, **tags):
        if event.endswith("backend_compile_duration"):
            built.append(tags.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield built
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def run(*args, **kwargs):
    return jb.run(*args, progress=False, **kwargs)


def history(agent, env, rounds):
    """Return the state after taking the arms in turn, and the feedback, stacked."""

    def learn(state, t):
        scene_key, noise_key, update_key = jax.random.split(jax.random.key(t), 3)
        scene = env.observe(env.draw_instance(jax.random.key(0)), scene_key, t)
        arm = t % len(scene.means)
        outcome = env.draw_reward(noise_key, scene.means[arm])
        feedback = jb.Feedback(t, scene.context, jb.Action(arm), outcome)
        return agent.update(state, update_key, feedback), feedback

    def play():
        state = agent.init(jax.random.key(0), env.spec(rounds))
        return jax.lax.scan(learn, state, jnp.arange(rounds, dtype=jnp.int32))

    return jax.jit(play)()
