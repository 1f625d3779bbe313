"""Runs agents on environments, knowing only their contracts."""
