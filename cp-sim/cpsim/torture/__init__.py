"""Tries to make a guest lose a byte, and reports what it took."""

from cpsim.torture.report import Report
from cpsim.torture.run import Injection, torture

__all__ = ["Injection", "Report", "torture"]
