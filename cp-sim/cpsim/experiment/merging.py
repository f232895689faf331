"""What a measurement must wait for, or do, when CP merges pages."""

from cpsim.experiment.engine import Clients
from cpsim.experiment.monitor import Monitor
from vmrm.control import ControlClient


def merge_then_stop(
    control: ControlClient, monitor: Monitor, clients: Clients, scans: int, deadline_s: float
) -> str | None:
    """Stops the scanner after that many more full scans. Returns why there were fewer."""
    first = monitor.sample["ksm"]["full_scans"]
    while (done := monitor.sample["ksm"]["full_scans"] - first) < scans:
        if monitor.time_s >= deadline_s:
            break
        monitor.tick("settle", clients)
    control.command("SET KSM RUN 0")
    monitor.tick("settle", clients)
    return None if done >= scans else f"the scanner made only {done} of {scans} full scans"
