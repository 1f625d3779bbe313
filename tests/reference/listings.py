"""Algorithms 1 and 2 of the MONeural paper to the letter, for one objective, in float64 NumPy."""

import numpy as np


def context(x, radius):
    x = np.append(x / radius, np.sqrt(1 - x @ x / radius**2))
    return np.concatenate([x, x]) / (np.sqrt(2) * np.linalg.norm(x))


class Listing:
    def __init__(self, weights, ridge):
        self.W, self.start, self.ridge = list(weights), list(weights), ridge
        self.M = len(weights[0])
        self.U = ridge * np.eye(sum(W.size for W in weights))

    def f_and_gradients(self, x):
        layers = [x]
        for W in self.W[:-1]:
            layers.append(np.maximum(W @ layers[-1], 0))
        back, gradients = np.sqrt([self.M]), []
        for W, below in zip(self.W[::-1], layers[::-1], strict=True):
            gradients.insert(0, np.outer(back, below))
            back = (back @ W) * (below > 0)
        return np.sqrt(self.M) * (self.W[-1] @ layers[-1])[0], gradients

    def g(self, x):
        return np.concatenate([part.ravel() for part in self.f_and_gradients(x)[1]])

    def f_and_width(self, x):
        g = self.g(x)
        return self.f_and_gradients(x)[0], np.sqrt(g @ np.linalg.solve(self.U, g) / self.M)

    def log_det(self):
        return np.linalg.slogdet(self.U / self.ridge)[1]

    def grow_design(self, x):
        self.U = self.U + np.outer(self.g(x), self.g(x)) / self.M

    def descend(self, xs, rewards, step_size, steps):
        for _ in range(steps):
            total = [
                self.M * self.ridge * (W - W0) for W, W0 in zip(self.W, self.start, strict=True)
            ]
            for x, reward in zip(xs, rewards, strict=True):
                f, gradients = self.f_and_gradients(x)
                total = [t + (f - reward) * g for t, g in zip(total, gradients, strict=True)]
            self.W = [W - step_size * t for W, t in zip(self.W, total, strict=True)]
