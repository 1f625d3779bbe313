"""Numerical kernels that know nothing of bandits."""
