"""The experiments that `jaxbandits reproduce` offers. Each takes whether to run in quick mode."""

from jaxbandits.experiments import ronm_estimators, ronm_league, ronm_robustness, ronm_theorems

EXPERIMENTS = {
    "ronm-rates": ronm_theorems.rates,
    "ronm-precision": ronm_theorems.precision,
    "ronm-noise": ronm_theorems.noise,
    "ronm-estimators": ronm_estimators.estimators,
    "ronm-league": ronm_league.league,
    "ronm-invariance": ronm_robustness.invariance,
    "ronm-floats": ronm_robustness.floats,
}
