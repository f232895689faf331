"""Starts, operates and stops a system: one CP, its guests and VMRM."""

from cpsim.system.lifecycle import attach, start, stop
from cpsim.system.running import RunningSystem

__all__ = ["RunningSystem", "attach", "start", "stop"]
