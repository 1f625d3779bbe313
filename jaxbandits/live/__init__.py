"""Playing against rewards that come from outside JAX."""

from jaxbandits.live.loop import Ask, Live

__all__ = ["Ask", "Live"]
