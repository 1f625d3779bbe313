"""Every exported agent and environment enters these checks by being exported."""

import inspect
from typing import ClassVar

import jax.numpy as jnp
import pytest
from sklearn.datasets import load_digits

import jaxbandits as jb
from jaxbandits import testing
from tests.probes import Features, Ladder, Stay, bowl

DIGITS = load_digits()
PROBLEMS = {
    "arms": jb.envs.CosineRewards(dim=3, num_arms=4, num_objectives=2),
    "convex": bowl(3),
    "LinUCBVN": jb.envs.Qubit(),
}
ARGUMENTS = {
    "ConvexBandit": (jb.losses.Linear([0.6, 0.8]), jb.domains.Box([1, 10], [2, 500])),
    "TwoItemImages": (DIGITS.images[:50], DIGITS.target[:50]),
}


def exported(module):
    classes = {name: getattr(module, name) for name in module.__all__}
    return {name: cls for name, cls in classes.items() if not inspect.isabstract(cls)}


def agent_cases():
    for name, cls in exported(jb.agents).items():
        variants = {name: cls()}
        if name in ("RONM", "MONeuralTS"):  # other `.paper()` variants take the same branches
            variants[f"{name}.paper"] = cls.paper()
        for label, agent in variants.items():
            for kind in agent.kinds:
                yield pytest.param(agent, PROBLEMS.get(name, PROBLEMS[kind]), id=f"{label}-{kind}")


@pytest.mark.parametrize("check", testing.AGENT_CHECKS)
@pytest.mark.parametrize(("agent", "env"), list(agent_cases()))
def test_agent(agent, env, check):
    check(agent, env)


@pytest.mark.parametrize("check", testing.ENVIRONMENT_CHECKS)
@pytest.mark.parametrize("name", exported(jb.envs))
def test_environment(name, check):
    check(jb.agents.Uniform(), getattr(jb.envs, name)(*ARGUMENTS.get(name, ())))


@pytest.mark.parametrize(("shared", "own"), [(True, True), (True, False), (False, False)])
@pytest.mark.parametrize(
    "agent", [jb.agents.MONeuralUCB(), jb.agents.MONeuralTS.paper(), jb.agents.LinUCB()]
)
def test_every_kind_of_context_keeps_the_state_in_shape(agent, shared, own):
    testing.keeps_its_precision(agent, Features(shared, own))


class FirstOfTies(Stay):
    def select(self, state, key, obs):
        return state, jb.Action(jnp.argmax(obs.context.available))


class StaticRate(Stay):
    rate: float = jb.static_field(default=0.5)


class Float32(Stay):
    kinds: ClassVar = ("arms",)

    def init(self, key, spec):
        return jnp.float32(0)

    def update(self, state, key, feedback):
        return state


@pytest.mark.parametrize(
    ("agent", "check", "message"),
    [
        (FirstOfTies(), testing.breaks_ties_uniformly, "broken uniformly"),
        (Stay(arm=1), testing.breaks_ties_uniformly, "unavailable arm"),
        (StaticRate(), testing.sweeps_without_retracing, "rate must not retrace"),
        (Float32(), testing.keeps_its_precision, "must be float64"),
    ],
)
def test_the_checks_catch_broken_agents(agent, check, message):
    with pytest.raises(AssertionError, match=message):
        check(agent, Ladder())
