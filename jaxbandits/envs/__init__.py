"""Problems for agents to solve."""

from jaxbandits.envs.arms import ArmsEnvironment, NoisyArms
from jaxbandits.envs.classic import Bernoulli, FixedArms, Gaussian
from jaxbandits.envs.convex import ConvexBandit, Qubit
from jaxbandits.envs.data import Features, Labels
from jaxbandits.envs.images import TwoItemImages
from jaxbandits.envs.objectives import BoxProblem, RewardFunction
from jaxbandits.envs.sleeping import SleepingArms
from jaxbandits.envs.suites import (
    DTLZ2,
    DTLZ7,
    RE21,
    RE37,
    VLMOP2,
    VLMOP3,
    ZDT1,
    ZDT2,
    ZDT3,
    ZDT6,
    SuiteProblem,
)
from jaxbandits.envs.synthetic import (
    CosineRewards,
    LinearRewards,
    QuadraticRewards,
    SyntheticRewards,
    Wheel,
)
from jaxbandits.envs.tables import Classification, RewardTable, TableProblem

__all__ = [
    "DTLZ2",
    "DTLZ7",
    "RE21",
    "RE37",
    "VLMOP2",
    "VLMOP3",
    "ZDT1",
    "ZDT2",
    "ZDT3",
    "ZDT6",
    "ArmsEnvironment",
    "Bernoulli",
    "BoxProblem",
    "Classification",
    "ConvexBandit",
    "CosineRewards",
    "Features",
    "FixedArms",
    "Gaussian",
    "Labels",
    "LinearRewards",
    "NoisyArms",
    "QuadraticRewards",
    "Qubit",
    "RewardFunction",
    "RewardTable",
    "SleepingArms",
    "SuiteProblem",
    "SyntheticRewards",
    "TableProblem",
    "TwoItemImages",
    "Wheel",
]
