"""omp as an agent of Harbor, the harness of Terminal-Bench. `docs/scoring.md` has the command."""

from .agent import Omp

__all__ = ["Omp"]
