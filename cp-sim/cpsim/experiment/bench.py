"""Another name for `cpsim.experiment.engine`, for programs that import it."""

from cpsim.experiment.engine import Bench, Clients, Engine, Tally
from cpsim.types import Json, Progress

__all__ = ["Bench", "Clients", "Engine", "Json", "Progress", "Tally"]
