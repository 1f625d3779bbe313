"""Every convex agent on losses x noises x dimensions: defaults, tuned, and misinformed."""

import itertools
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import jaxbandits as jb
from jaxbandits.experiments.report import HELD_OUT, Finding, Report, panels

if TYPE_CHECKING:
    import pandas as pd

AGENTS: dict[str, jb.Agent] = {
    "RONM": jb.agents.RONM(),
    "RONM.paper": jb.agents.RONM.paper(),
    "ONM": jb.agents.ONM(),
    "UnconstrainedONM": jb.agents.UnconstrainedONM(),
    "TwoQuery": jb.agents.TwoQuery(),
    "SPSA": jb.agents.SPSA(),
    "FKM": jb.agents.FKM(),
    "LinUCBVN": jb.agents.LinUCBVN(),
    "Uniform": jb.agents.Uniform(),
}
_TUNED = {
    "RONM": ("step_scale", "curvature_weight", "regularization"),
    "ONM": ("step_scale", "curvature_weight"),
    "SPSA": ("step_scale", "probe_scale", "patience"),
    "FKM": ("step_scale", "probe_scale", "patience"),
    "LinUCBVN": ("weight_scale", "ridge"),
}
_WRONG = {
    f"{name} {word}": {f"env.{name}_factor": factor}
    for name in ("lipschitz", "growth", "noise")
    for word, factor in {"x4": 4.0, "/4": 0.25}.items()
}


class Misstated(jb.envs.ConvexBandit):
    """A problem whose declared constants are multiples of the true ones."""

    lipschitz_factor: float = 1.0
    growth_factor: float = 1.0
    noise_factor: float = 1.0

    def spec(self, horizon: Any) -> jb.ConvexSpec:
        spec = super().spec(horizon)

        def misstated(loss: Any) -> Any:
            growth, sharpness = (self.growth_factor * c for c in (loss.growth, loss.sharpness))
            slope = self.lipschitz_factor * loss.lipschitz
            return loss._replace(lipschitz=slope, growth=growth, sharpness=sharpness)

        slope, floor, spread = spec.noise
        spread = spread and (misstated(spread[0]), self.noise_factor * spread[1])
        noise = type(spec.noise)(self.noise_factor * slope, self.noise_factor * floor, spread)
        return spec.replace(loss=misstated(spec.loss), noise=noise)


class Match(NamedTuple):
    """One agent on one problem."""

    loss: str
    noise: str
    dim: int
    agent: str

    def env(self) -> Misstated:
        """Return the problem. None of these was used to choose a default."""
        losses = {
            "quadratic": jb.losses.Quadratic(jb.losses.Drawn(0.6)),
            "ill-conditioned": jb.losses.Quadratic(
                curvature=np.diag(np.geomspace(0.1, 1, self.dim))
            ),
            "l = 1.25": jb.losses.Power(exponent=1.25),
            "linear": jb.losses.Linear(),
        }
        noises = {
            "vanishing": jb.noise.Vanishing(),
            "multiplicative": jb.noise.Multiplicative(),
            "constant": jb.noise.Constant(0.2),
        }
        return Misstated(losses[self.loss], jb.domains.Ball(self.dim), noises[self.noise])

    @property
    def is_playable(self) -> bool:
        """Whether the agent's assumptions allow the problem."""
        barred = {
            "LinUCBVN": self.loss != "linear",
            "UnconstrainedONM": self.loss == "linear",  # which is unbounded below outside the ball
            "TwoQuery": self.noise == "constant",
        }
        return not barred.get(self.agent)


def matches(quick: bool) -> list[Match]:
    """Return the league's fixtures."""
    if quick:
        return [Match("quadratic", "vanishing", 2, agent) for agent in ("RONM", "SPSA")]
    losses = ("quadratic", "ill-conditioned", "l = 1.25", "linear")
    every = itertools.product(losses, ("vanishing", "multiplicative", "constant"), (2, 10), AGENTS)
    return [match for match in itertools.starmap(Match, every) if match.is_playable]


def play(match: Match, quick: bool) -> dict[str, Any]:
    """Return the median final regret with the default, the wrong and the tuned settings."""
    agent, env, (horizon, seeds) = (
        AGENTS[match.agent],
        match.env(),
        (300, 4) if quick else (100_000, 64),
    )

    def medians(grid: list[dict[str, float]], seeds: int, root_seed: int) -> np.ndarray:
        with warnings.catch_warnings(category=RuntimeWarning, action="ignore"):
            options: Any = {"rounds": [], "batch_size": 8 if quick else 128, "progress": False}
            results = jb.run(agent, env, horizon, seeds, root_seed=root_seed, grid=grid, **options)
        # A failed trial counts as worse than any other.
        return np.median(np.nan_to_num(results.data["regret"].values[..., -1], nan=np.inf), axis=1)

    scores = medians([{}, *_WRONG.values()], seeds, HELD_OUT)
    row = match._asdict() | dict(zip(("default", *_WRONG), scores, strict=True))
    if names := _TUNED.get(match.agent):
        # Two rounds of random search around the default, on seeds of their own.
        rng, growth = np.random.default_rng(0), float(env.spec(horizon).loss.growth)
        centre = np.array([getattr(agent, name) or growth for name in names])
        for stage, width in enumerate((1.4, 0.5)):
            tries = centre * np.exp(
                width * rng.normal(size=(4 if quick else 12 * len(names), len(names)))
            )
            tries[0] = centre
            grid = [
                {f"agent.{n}": v for n, v in zip(names, values, strict=True)} for values in tries
            ]
            order = medians(grid, seeds // 4, stage).argsort()
            centre = tries[order[0]]
        # The runner-up is there only so that the search's executable serves again.
        row["tuned"] = medians([grid[i] for i in order[:2]], seeds, HELD_OUT)[0]
    return row


def summarize(rows: Iterable[dict[str, Any]]) -> Report:
    """Turn the matches' results into findings, tables and a figure."""
    import pandas as pd

    scores = pd.DataFrame(list(rows))

    def by_problem(column: str) -> "pd.DataFrame":
        table = scores.pivot(index=["loss", "noise", "dim"], columns="agent", values=column)
        return table[[name for name in AGENTS if name in table]].dropna(axis=1, how="all")

    default, tuned = by_problem("default"), by_problem("tuned")
    ratios = default["RONM"] / tuned["SPSA"]
    wins, claim = int((ratios <= 1).sum()), "RONM() against SPSA tuned for each problem"
    worst = f"{ratios.max():.2f}x ({', '.join(map(str, ratios.idxmax()))})"
    findings = [
        Finding(
            claim,
            "problems won",
            "at least half",
            f"{wins} of {len(ratios)}",
            2 * wins >= len(ratios),
        ),
        Finding(claim, "worst ratio", "<= 3x", worst, ratios.max() <= 3),
    ]
    costs = scores[list(_WRONG)].div(scores["default"], axis=0).groupby(scores["agent"], sort=False)
    wrong = costs.agg(lambda cost: f"{cost.median():.2f} ({cost.max():.3g})").drop(
        "Uniform", errors="ignore"
    )

    figure, ((ax,),) = panels(1)
    figure.set_size_inches(8, 1.6 + 0.25 * len(ratios))
    labels = [f"{loss}, {noise}, d = {dim}" for loss, noise, dim in ratios.index]
    shown = [
        name for name in ("RONM", "RONM.paper", "ONM", "SPSA", "FKM", "LinUCBVN") if name in default
    ]
    for name, marker in zip(shown, "osD^v*", strict=False):
        ax.plot(default[name] / tuned["SPSA"], labels, marker, label=name)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="median regret of the default, over that of tuned SPSA")
    ax.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=len(shown), fontsize="small")
    details = {"default": default.round(1), "tuned": tuned.round(1), "misstated": wrong}
    return Report(
        findings, figure, details | {"all": scores.set_index(list(Match._fields)).round(1)}
    )


def league(quick: bool) -> Report:
    """All convex agents, with default and tuned settings, and with constants wrong by 4x."""
    from tqdm import auto

    return summarize(play(match, quick) for match in auto.tqdm(matches(quick), delay=1))
