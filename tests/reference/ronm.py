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


class Ronm:
    def __init__(self, d, eta, lam, sigma, gamma, lipschitz, running_baseline):
        self.d, self.eta, self.lam, self.gamma, self.G = d, eta, lam, gamma, lipschitz
        self.mu, self.precision = np.zeros(d), np.eye(d) / sigma**2
        self.running_baseline, self.previous, self.t = running_baseline, 0.0, 0
        self.guarded = self.projected = 0

    def sample(self, standard_normal):
        self.X = self.mu + np.linalg.solve(np.linalg.cholesky(self.precision).T, standard_normal)
        self.pi = max(1, np.linalg.norm(self.X))
        return self.X / self.pi

    def observe(self, y):
        d, eta, lam, mu, X, P = self.d, self.eta, self.lam, self.mu, self.X, self.precision
        self.t += 1
        if self.running_baseline:
            Z = 0 if self.t == 1 else self.pi * (y - self.previous) + self.G * (self.pi - 1)
            self.previous += max(0.05, 1 / self.t) * (y - self.previous)
        else:
            Y = self.pi * y + self.G * (self.pi - 1)
            Z, self.previous = Y - self.previous, Y

        p = stats.multivariate_normal(mu, np.linalg.inv(P)).pdf
        R = p((X - lam * mu) / (1 - lam)) / ((1 - lam) ** d * p(X))
        g = R * Z * P @ (X - mu) / (1 - lam) ** 2
        H = lam * R * Z / (1 - lam) ** 2 * (P @ np.outer(X - mu, X - mu) @ P / (1 - lam) ** 2 - P)

        # The guard, which is ours: no eigenvalue of P^-1 (eta H / 2) may pass 1/2 in size.
        largest = np.abs(np.linalg.eigvals(np.linalg.solve(P, eta * H / 2))).max()
        if largest > 0.5:
            g, H, self.guarded = g * 0.5 / largest, H * 0.5 / largest, self.guarded + 1

        self.precision = P + eta * (H / 2 + self.gamma * np.eye(d))
        target = mu - eta * np.linalg.solve(self.precision, g)
        self.projected += np.linalg.norm(target) > 1
        self.mu = project(target, self.precision)
