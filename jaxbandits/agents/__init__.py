"""Learning rules."""

from jaxbandits.agents.convex.ronm import RONM
from jaxbandits.agents.linear import LinUCB
from jaxbandits.agents.neural.moneural import MONeuralTS, MONeuralUCB
from jaxbandits.agents.uniform import Uniform

__all__ = ["RONM", "LinUCB", "MONeuralTS", "MONeuralUCB", "Uniform"]
