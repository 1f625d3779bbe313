"""Agents that choose points of a convex set."""
