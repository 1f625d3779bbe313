"""Problems for agents to solve."""

from jaxbandits.envs.arms import ArmsEnvironment
from jaxbandits.envs.convex import ConvexBandit, Qubit
from jaxbandits.envs.images import TwoItemImages
from jaxbandits.envs.synthetic import CosineRewards, QuadraticRewards

__all__ = [
    "ArmsEnvironment",
    "ConvexBandit",
    "CosineRewards",
    "QuadraticRewards",
    "Qubit",
    "TwoItemImages",
]
