"""Experiments drawn at random: sizes, groups, loads, modes and paging volumes."""

import random

from cpsim.config.modes import MODE_NAMES

MODES = ["none", *(name for name in MODE_NAMES if name != "cpuplugd")]


def draw(seed):
    """The text of an experiment file that leaves `[run]`'s times at their defaults."""
    pick = random.Random(seed)
    groups = [_group(pick) for _ in range(pick.randint(1, 3))]
    used_mib = sum(count * mib for count, mib, _ in groups)
    guests = sum(count for count, _, _ in groups)
    storage = max(80 * guests, int(used_mib / pick.uniform(0.8, 2.2)))
    lines = [
        f"[system]\nstorage = '{storage}M'\nxstor = '{pick.choice([0, storage // 4])}M'",
        f"paging = '16G'\nmdc = {pick.choice(['true', 'true', 'false'])}",
        f"[disks]\npaging_volumes = {pick.choice([2, 4, 8, 16])}\nuser_volumes = 8",
        f"io_time = '{pick.choice([1, 4, 12])}ms'",
        f"[run]\nmode = '{pick.choice(MODES)}'\nseed = {seed}",
        *(f"[groups.g{number}]\n{text}" for number, (_, _, text) in enumerate(groups)),
    ]
    return "\n".join(lines) + "\n"


def _group(pick):
    """Its count, the MiB that each of its servers uses, and its keys."""
    count, storage = pick.randint(2, 6), pick.choice([192, 256, 384, 512])
    data = int(storage * pick.uniform(0.3, 0.75))
    work = pick.choice(
        [
            f"files = {data}",
            f"files = {data}",
            f"kind = 'memknobs'\nsize = '{data}M'\nmin_size = '{data}M'",
            f"kind = 'memknobs'\nsize = '{data}M'\nmin_size = '{data // 2}M'",
            f"kind = 'dirty'\nsize = '{data}M'\nwrites = {pick.choice([0.05, 0.2, 0.5])}",
        ]
    )
    pace = f"think = '{pick.choice([100, 300, 620, 1500])}ms'\nload = {pick.choice([1, 1, 1, 0.2])}"
    keys = "".join(f"\nworkload.{line}" for line in f"{work}\n{pace}".splitlines())
    return count, data + 32, f"count = {count}\nstorage = '{storage}M'{keys}"
