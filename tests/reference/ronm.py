"""RONM's Algorithm 1 on the unit ball, line by line, in float64 NumPy."""

import numpy as np
from scipy import optimize, stats


def project(point, metric):
    """Minimise |x - point| in the norm of `metric` over the unit ball, by bisection."""
    if np.linalg.norm(point) <= 1:
        return point

    def minimiser(multiplier):
        return np.linalg.solve(metric + multiplier * np.eye(len(point)), metric @ point)

    most = 2 * np.linalg.norm(metric @ point)
    root = optimize.brentq(lambda s: np.linalg.norm(minimiser(s)) - 1, 0, most, xtol=1e-300)
    return minimiser(root)


def convex_extension(X, y, G):
    """Eq. 1, for the loss y seen at X / pi+(X)."""
    pi = max(1, np.linalg.norm(X))
    return pi * y + G * (pi - 1)


def strongly_convex_extension(X, y, G, alpha=0.8, epsilon=1):
    """Appendix L.2, by its definition in two stages rather than by its closed form."""
    outer = max(1, np.linalg.norm(X) / (1 + epsilon))
    x = X / outer
    pi = max(1, np.linalg.norm(x))
    g = y - alpha / 2 * (x @ x / pi**2 - 1)
    inner = pi * g + (G + alpha) * (pi - 1) + alpha / 2 * (x @ x - 1)
    slope = 2 * (G + alpha) + (G + alpha) + (2 * G + alpha / 2) + alpha * (1 + epsilon)
    return outer * inner + (1 + epsilon) * slope * (outer - 1)


class Ronm:
    """With `extension=None` and gamma = 0 it is Algorithm 2; with `default`, our `RONM()`."""

    def __init__(self, d, eta, lam, sigma, gamma, G, extension, guard, default):
        self.d, self.eta, self.lam, self.gamma, self.G = d, eta, lam, gamma, G
        self.mu, self.precision = np.zeros(d), np.eye(d) / sigma**2
        self.extension, self.guard, self.default = extension, guard, default
        self.previous = self.variance = self.t = self.guarded = self.projected = 0

    def sample(self, standard_normal):
        self.X = self.mu + np.linalg.solve(np.linalg.cholesky(self.precision).T, standard_normal)
        return self.X / max(1, np.linalg.norm(self.X)) if self.extension else self.X

    def observe(self, y):
        d, eta, lam, mu, X, P = self.d, self.eta, self.lam, self.mu, self.X, self.precision
        weight = 1
        if self.default:
            measured = 1 / (self.G / 4 + np.sqrt(self.t * self.variance) / 1.1)
            eta = min(max(self.eta, measured), 4 * measured)
            weight = 2.5 * (1 + 4 * max(0, 1 - self.eta / eta))
            Z = self.extension(X, y - self.previous, self.G) if self.t else 0
            self.previous += max(0.05, 1 / (self.t + 1)) * (y - self.previous)
            self.variance += 5 / (self.t + 5) * (Z**2 - self.variance)
        else:
            Y = self.extension(X, y, self.G) if self.extension else y
            Z, self.previous = Y - self.previous, Y
        self.t += 1

        p = stats.multivariate_normal(mu, np.linalg.inv(P)).pdf
        R = p((X - lam * mu) / (1 - lam)) / ((1 - lam) ** d * p(X))
        g = R * Z * P @ (X - mu) / (1 - lam) ** 2
        H = lam * R * Z / (1 - lam) ** 2 * (P @ np.outer(X - mu, X - mu) @ P / (1 - lam) ** 2 - P)

        # The guard, which is ours, bounds the eigenvalues of P^-1 (eta H / 2).
        H = weight * H
        excess = np.abs(np.linalg.eigvals(np.linalg.solve(P, eta * H / 2))).max() / self.guard
        if excess > 1:
            g, H, self.guarded = g / excess, H / excess, self.guarded + 1

        self.precision = P + eta * (H / 2 + self.gamma * np.eye(d))
        target = mu - eta * np.linalg.solve(self.precision, g)
        self.projected += np.linalg.norm(target) > 1
        self.mu = project(target, self.precision)
