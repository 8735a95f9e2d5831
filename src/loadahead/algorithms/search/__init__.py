"""Derivative-free, population-based optimizers with a common interface."""

from loadahead.algorithms.search.evolution import DifferentialEvolution
from loadahead.algorithms.search.hummingbird import Hummingbirds
from loadahead.algorithms.search.problem import Optimizer, Problem, RandomSearch, SearchResult
from loadahead.algorithms.search.swarm import ParticleSwarm

__all__ = [
    "DifferentialEvolution",
    "Hummingbirds",
    "Optimizer",
    "ParticleSwarm",
    "Problem",
    "RandomSearch",
    "SearchResult",
]
