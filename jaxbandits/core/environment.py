"""The contract that every environment keeps."""

import abc
from typing import Any, NamedTuple

from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.core.messages import Context
from jaxbandits.core.settings import Settings
from jaxbandits.core.spec import Spec
from jaxbandits.numerics.types import Index


class Scene(NamedTuple):
    """One round as the environment sees it. Agents get the context and the weights only.

    Attributes:
        hidden: Whatever `respond` needs.
        means: Each arm's mean rewards, from which the Pareto measures are taken.
    """

    context: Context = Context()
    weights: Float[Array, " m"] | None = None
    hidden: Any = None
    means: Float[Array, "k m"] | None = None


class Environment(Settings, abc.ABC):
    """A family of problems. Its data are leaves, which all trials of a run share."""

    @abc.abstractmethod
    def spec(self, horizon: Index) -> Spec:
        """Return what a learner may know. It holds for every instance."""

    def check(self, spec: Any) -> None:
        """Raise if it cannot be played to the spec's horizon. Runs before compiling."""

    @property
    def has_regret(self) -> bool:
        """Whether the best value is known. If not, `respond` gives the loss in place of regret."""
        return True

    def optimum(self, instance: Any) -> Array | None:
        """Return the best point of a convex problem, if it is known."""
        return None

    def draw_instance(self, key: PRNGKeyArray) -> Any:
        """Draw what stays fixed through one trial."""
        return None

    def observe(self, instance: Any, key: PRNGKeyArray, round: Index) -> Scene:
        """Draw this round's scene."""
        return Scene()

    @abc.abstractmethod
    def respond(
        self, instance: Any, key: PRNGKeyArray, scene: Scene, action: Array
    ) -> tuple[Array, Float[Array, ""]]:
        """Return the action's noisy outcome and its pseudo-regret."""
