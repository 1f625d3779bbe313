"""The results of runs: their container, statistics, plots and files."""

from jaxbandits.results.container import Results, load, merge

__all__ = ["Results", "load", "merge"]
