"""Convex sets of actions, each in the user's own coordinates."""

from jaxbandits.core import Domain
from jaxbandits.domains.faceted import Box, Polytope, Simplex
from jaxbandits.domains.round import Ball, Ellipsoid

__all__ = ["Ball", "Box", "Domain", "Ellipsoid", "Polytope", "Simplex"]
