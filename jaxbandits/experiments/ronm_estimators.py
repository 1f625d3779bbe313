"""Lemma H.4: g and H are unbiased for the surrogate's gradient and Hessian."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxbandits as jb
from jaxbandits.experiments.report import HELD_OUT, Finding, Report, panels

_RATES = np.array([0.9, -0.6, 0.4])  # the loss is exp(<a, x>), with this a
_MEAN = np.array([0.2, -0.1, 0.3])
_PRECISION = np.array([[6.0, 2, -1], [2, 4, 1], [-1, 1, 9]])
_STEP, _SMOOTHING, _NOISE = 1e-5, 0.3, 0.3


def _closed_form() -> np.ndarray:
    """Return the surrogate's gradient and the upper triangle of its Hessian, at the mean."""
    variance = (1 - _SMOOTHING) ** 2 * _RATES @ np.linalg.solve(_PRECISION, _RATES)
    level, hessian = np.exp(_RATES @ _MEAN + variance / 2), _SMOOTHING * np.outer(_RATES, _RATES)
    return level * np.concatenate([_RATES, hessian[np.triu_indices(3)]])


def _estimates(baseline: str, draws: int) -> np.ndarray:
    """Return many draws of g and H, read off what one real update does to the state."""
    agent = jb.agents.UnconstrainedONM.paper(
        step_size=_STEP, smoothing=_SMOOTHING, initial_std=1, baseline=baseline, guard=None
    )
    loss = jb.losses.Function(lambda x: jnp.exp(_RATES @ x), lipschitz=1, sharpness=1)
    env = jb.envs.ConvexBandit(loss, jb.domains.Ball(3), jb.noise.Constant(_NOISE))

    def estimate(key: jax.Array) -> Any:
        def play(state: Any, step: tuple[jax.Array, jax.Array]) -> tuple[Any, Any]:
            t, (select_key, noise_key) = step[0], jax.random.split(step[1])
            _, action = agent.select(state, select_key, jb.Observation(t))
            outcome, _ = env.respond(env.draw_instance(key), noise_key, jb.Scene(), action.value)
            return agent.update(state, key, jb.Feedback(t, jb.Context(), action, outcome)), state

        start = agent.init(key, env.spec(1))._replace(
            mean=jnp.asarray(_MEAN),
            curvature=jnp.asarray(_PRECISION - np.eye(3)),
            factor=jnp.asarray(np.linalg.cholesky(_PRECISION).T),
        )
        # The first rounds give the baseline its history. Their steps are too small to matter.
        after, states = jax.lax.scan(play, start, (jnp.arange(3), jax.random.split(key, 3)))
        before = jax.tree.map(lambda stack: stack[-1], states)
        gradient = after.factor.T @ after.factor @ (before.mean - after.mean)
        hessian = 2 * (after.curvature - before.curvature)
        return jnp.concatenate([gradient, hessian[np.triu_indices(3)]]) / _STEP

    keys = jax.random.split(jax.random.key(HELD_OUT), (draws // 1000, 1000))
    return np.asarray(jax.lax.map(jax.vmap(estimate), keys)).reshape(draws, -1)


def estimators(quick: bool) -> Report:
    """The estimators of the gradient and the Hessian are unbiased, with either baseline."""
    draws, truth = 200_000 if quick else 4_000_000, _closed_form()
    (figure, ((ax,),)), findings = panels(1), []
    for shift, baseline in ((-0.1, "previous"), (0.1, "running")):
        with jax.enable_x64(True):
            samples = _estimates(baseline, draws)
        bias, error = samples.mean(0) - truth, samples.std(0) / draws**0.5
        for name, part in {"g": slice(3), "H": slice(3, None)}.items():
            worst, share = (
                abs(bias / error)[part].max(),
                abs(bias[part]).max() / abs(truth[part]).max(),
            )
            setting = f"{baseline} baseline, {draws:,} draws"
            measured = f"{worst:.1f} standard errors ({share:.2%})"
            findings.append(
                Finding(
                    f"Lemma H.4: bias of {name}",
                    setting,
                    "< 4 standard errors",
                    measured,
                    worst < 4,
                )
            )
        ax.errorbar(np.arange(9) + shift, bias, 1.96 * error, fmt="o", label=f"{baseline} baseline")
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set_xticks(range(9), ["g1", "g2", "g3", "H11", "H12", "H13", "H22", "H23", "H33"])
    ax.set(xlabel="entry", ylabel="Monte Carlo mean less the closed form")
    ax.legend(title="bars: 95% intervals", fontsize="small", title_fontsize="small")
    return Report(findings, figure)
