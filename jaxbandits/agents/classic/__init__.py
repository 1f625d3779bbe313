"""Agents that ignore features, and learn each arm from its own rewards."""
