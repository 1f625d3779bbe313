"""Warnings about a finished run. Each comes at most once."""

import warnings

from jaxbandits.results import Results

_STRANDED_SHARE = 0.05  # a few trials in a thousand stall for a while even with true constants


class FailedTrialsWarning(RuntimeWarning):
    """Some trials of a run went non-finite, or played an invalid action."""


class StrandedTrialsWarning(RuntimeWarning):
    """Many trials of a convex problem ended with a narrow search, far from the minimum."""


def warn_about(results: Results) -> None:
    """Warn, on behalf of the caller's caller, of anything that makes the figures suspect."""
    data = results.data
    if (notice := results.failure_notice()) is not None:
        warnings.warn(notice, FailedTrialsWarning, stacklevel=3)

    if "regret" in data:
        regret = data["regret"].values
        halfway = regret[..., (regret.shape[-1] - 1) // 2].clip(min=0)
        if fallen := int((regret[..., -1] < 0.99 * halfway - 1e-6).sum()):
            warnings.warn(
                f"regret falls in {fallen:,} trials, so something played beat the supposed best; "
                "check the loss's minimizer= and minimum=",
                RuntimeWarning,
                stacklevel=3,
            )

    if (stranded := data["stranded"].values).mean(-1).max() > _STRANDED_SHARE:
        warnings.warn(
            f"{stranded.sum():,} of {stranded.size:,} trials look stranded: their search closed in "
            "far from the minimum (see results.data['stranded']). Usually the loss's growth "
            "constant is overstated, or the noise understated",
            StrandedTrialsWarning,
            stacklevel=3,
        )
