"""Agents that model rewards with neural networks."""
