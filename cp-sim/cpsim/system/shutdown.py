"""Lets the guests that can lose data shut down, before their system ends."""

import time

from cpbase.sample import UserSample, users_by_id
from cpbase.words import some_of
from cpsim.system.running import RunningSystem
from cpsim.types import Progress

MAX_SHUTDOWN_S = 32767
IDLE_S = 30
# For a guest that takes no notice of the signal, and never stops writing.
BUSY_S = 600
POLL_S = 0.1
PROGRESS_S = 10.0


def shut_down_writers(system: RunningSystem, within_s: int | None, progress: Progress) -> list[str]:
    """Returns a sentence for each guest that did not power off by itself.

    Without `within_s`, it waits for as long as any of them goes on using its disks or paging.
    """
    users = users_by_id(system.sample())
    writers = [userid for userid in system.writers if users[userid]["logged_on"]]
    if within_s == 0:
        return [f"{userid} was forced off" for userid in writers]
    # Nothing is measured any more.
    system.control.set_disk_delay(False)
    for userid in writers:
        system.command(f"SIGNAL SHUTDOWN {userid} WITHIN {MAX_SHUTDOWN_S}")
    began = active_at = reported_at = time.monotonic()
    work = 0
    while running := [userid for userid in writers if users[userid]["logged_on"]]:
        now, work_before, work = time.monotonic(), work, sum(_work(users[id]) for id in writers)
        active_at = now if work != work_before else active_at
        if now >= (began + within_s if within_s else min(active_at + IDLE_S, began + BUSY_S)):
            break
        if now - reported_at >= PROGRESS_S:
            progress(f"Waiting for {some_of(running, ' ')} to shut down ...")
            reported_at = now
        time.sleep(POLL_S)
        users = users_by_id(system.sample())
    return [text for userid in writers if (text := _mishap(users[userid]))]


def _work(user: UserSample) -> int:
    counters = user["counters"]
    return counters["disk_writes"] + counters["disk_reads"] + counters["dasd_in"]


def _mishap(user: UserSample) -> str | None:
    if user["logged_on"]:
        return f"{user['userid']} did not shut down in time, and was forced off"
    if (ending := user["ended"]) and ending["reason"] != "powered off":
        return f"{user['userid']} did not finish shutting down: {ending['reason']}"
    return None
