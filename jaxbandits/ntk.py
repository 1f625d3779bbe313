"""The neural tangent kernel of the MONeural paper's Definitions 1 and 2, in float64 on the host."""

import numpy as np
from numpy.typing import ArrayLike

from jaxbandits.core.arguments import finite_array, integer, number

__all__ = ["effective_dimension", "matrix"]

MAX_CONTEXTS = 10_000


def matrix(contexts: ArrayLike, depth: int = 2) -> np.ndarray:
    """Return H, the kernel of a very wide ReLU network of `depth` layers, on contexts [n, d].

    It is the limit of <g(x), g(x')> / M when hidden weights start from N(0, 2/M) and output
    weights from N(0, 1/M). The theorems take contexts of unit length.

    >>> import jaxbandits as jb
    >>> jb.ntk.matrix([[1.0, 0.0], [0.0, 1.0]]).round(3).tolist()
    [[1.5, 0.318], [0.318, 1.5]]
    """
    points = finite_array(("contexts", "dim"))("contexts", contexts)
    if len(points) > MAX_CONTEXTS:
        raise ValueError(
            f"contexts has {len(points):,} rows, over the limit of {MAX_CONTEXTS:,}; pass a sample"
        )
    tangent = covariance = points @ points.T
    lengths = np.sqrt(covariance.diagonal())
    scale = np.outer(lengths, lengths)
    for _ in range(integer(at_least=2)("depth", depth) - 1):
        cosine = (covariance / np.where(scale, scale, 1)).clip(-1, 1)
        overlap = 1 - np.arccos(cosine) / np.pi  # 2 E[relu'(u) relu'(v)]
        covariance = scale * (cosine * overlap + np.sqrt(1 - cosine**2) / np.pi)
        tangent = tangent * overlap + covariance
    return (tangent + covariance) / 2


def effective_dimension(contexts: ArrayLike, depth: int = 2, ridge: float = 1.0) -> float:
    """Return log det(I + H / kappa) / log(1 + n / kappa), for all n = T K contexts of a trial."""
    ridge, kernel = number(above=0)("ridge", ridge), matrix(contexts, depth)
    _, log_det = np.linalg.slogdet(np.eye(len(kernel)) + kernel / ridge)
    return float(log_det / np.log1p(len(kernel) / ridge))
