"""Learning rules."""

from jaxbandits.agents.convex.gradient import FKM, SPSA
from jaxbandits.agents.convex.linucb_vn import LinUCBVN
from jaxbandits.agents.convex.ronm import ONM, RONM, UnconstrainedONM
from jaxbandits.agents.convex.two_query import TwoQuery
from jaxbandits.agents.linear import LinUCB
from jaxbandits.agents.neural.moneural import MONeuralTS, MONeuralUCB
from jaxbandits.agents.uniform import Uniform

__all__ = [
    "FKM",
    "ONM",
    "RONM",
    "SPSA",
    "LinUCB",
    "LinUCBVN",
    "MONeuralTS",
    "MONeuralUCB",
    "TwoQuery",
    "UnconstrainedONM",
    "Uniform",
]
