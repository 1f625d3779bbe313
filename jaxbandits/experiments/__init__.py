"""Experiments, written against the public names only."""
