"""Works out each Linux guest's memory from what is known of it, and sorts guests into kinds."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from cpbase.units import MIB, format_size
from cpsim.spec import MIN_LINUX_BYTES
from cpsim.transcripts.facts import Fact, Line, LinuxMemory, Snapshot, User

# What a guest of cpsim has by itself, beside any profile: cp-sim/model/src/linux/footprint.rs.
OWN_IMAGE, OWN_ANONYMOUS, OWN_CACHE, OWN_BUSY = 8 * MIB, 9 * MIB, 6 * MIB, 6 * MIB
BYTES_PER_DESCRIPTOR_BYTE = 64
# A kernel leaves at least this share of its machine in MemTotal, even with a crash kernel's area.
LEAST_MANAGED = 0.6
# What meminfo accounts to nobody, beyond this share of the total, is taken for a balloon.
MOST_UNACCOUNTED = 0.05
# Guests of one kind differ by at most this share of their size in each part of their memory.
LIKENESS = 0.2
MOST_KINDS = 24


@dataclass(frozen=True)
class Guest:
    """Sizes are in bytes, without those of cpsim's own Linux."""

    user: User
    size: int
    anonymous: int
    clean: int
    dirty: int
    # Free memory that CP is seen to hold, if that can be told, and all of it.
    freed: int | None
    free: int
    # None if the memory's division is assumed.
    source: Line | None


def linux_guests(snapshot: Snapshot) -> list[Guest]:
    _attribute(snapshot)
    users = [u for u in snapshot.users.values() if u.size and (u.memory or not u.runs_cms)]
    users = [u for u in users if u.size and u.size.value >= MIN_LINUX_BYTES]
    known = [_from_linux(user, user.memory) for user in users if user.memory]
    examples = {(stem(guest.user.userid), guest.size): guest for guest in known}
    others = (_from_cp(user, examples) for user in users if not user.memory and user.held)
    return sorted([*known, *others], key=lambda guest: guest.user.userid)


def stem(userid: str) -> str:
    return re.sub(r"[^a-z]+", "-", re.sub(r"\d.*", "", userid.lower())).strip("-") or "guests"


def _fits(total: int, size: int) -> bool:
    return LEAST_MANAGED * size <= total <= size


def _attribute(snapshot: Snapshot) -> None:
    """Gives each meminfo to the user whom the lines before it name, or else to one of its size."""
    unnamed = []
    for memory in snapshot.memories:
        if "MemFree" not in memory.fields or "Cached" not in memory.fields:
            raise memory.line.fault("this lacks MemFree or Cached; paste all of /proc/meminfo")
        named = (snapshot.users.get(hint.lstrip("@").upper()) for hint in memory.hints)
        user = next((each for each in named if each and not each.runs_cms), None)
        if user is None:
            unnamed.append(memory)
        elif not _give(memory, user):
            assert user.size
            raise memory.line.fault(
                f"this seems to be from {user.userid}, whose size is {format_size(user.size.value)}"
                f" at {user.size.line}; put a line with the right user id before it"
            )
    for number, memory in enumerate(unnamed, start=1):
        candidates = (u for u in snapshot.users.values() if u.size and not (u.memory or u.runs_cms))
        if user := next((user for user in candidates if _give(memory, user)), None):
            snapshot.remarks.append(
                f"{memory.line} names no user, and is taken for {user.userid}'s"
            )
        else:
            host = next((hint[1:] for hint in memory.hints if hint.startswith("@")), "")
            _give(memory, snapshot.user(host or f"guest{number}"))


def _give(memory: LinuxMemory, user: User) -> bool:
    total = memory.fields["MemTotal"]
    if user.size:
        unit = next((unit for unit in memory.units if _fits(total * unit, user.size.value)), None)
    else:
        unit = next((unit for unit in memory.units if total * unit >= 0.6 * MIN_LINUX_BYTES), None)
        if unit is None:
            raise memory.line.fault("this is less memory than Linux boots in; paste /proc/meminfo")
    if unit is None:
        return False
    online = memory.fields.get("Online")
    memory.fields = {name: size * unit for name, size in memory.fields.items()}
    if not (user.memory and user.memory.is_meminfo and not memory.is_meminfo):
        user.memory = memory
    user.size = user.size or Fact(online or _machine_size(memory.fields), memory.line)
    return True


def _machine_size(fields: dict[str, int]) -> int:
    mapped = sum(size for name, size in fields.items() if name.startswith("DirectMap"))
    if _fits(fields["MemTotal"], mapped):
        return math.ceil(mapped / MIB) * MIB
    least = fields["MemTotal"] * (1 + 1 / BYTES_PER_DESCRIPTOR_BYTE)
    step = max(16 * MIB, 1 << (int(least).bit_length() - 3))
    return math.ceil(least / step) * step


def _own_bytes(size: int) -> int:
    return OWN_IMAGE + OWN_ANONYMOUS + OWN_CACHE + size // BYTES_PER_DESCRIPTOR_BYTE


def _from_linux(user: User, memory: LinuxMemory) -> Guest:
    assert user.size
    size, fields = user.size.value, Counter(memory.fields)
    total, dirty = fields["MemTotal"], fields["Dirty"] + fields["Writeback"]
    # Shmem is part of Cached, and cannot be dropped.
    cache = max(0, fields["Buffers"] + fields["Cached"] + fields["SReclaimable"] - fields["Shmem"])
    used = total - fields["MemFree"] - cache
    if used < 0:
        raise memory.line.fault("its free memory and cache are more than its total; paste it again")
    if memory.is_meminfo:
        parts = "AnonPages", "Shmem", "SUnreclaim", "KernelStack", "PageTables", "Hugetlb"
        accounted = sum(fields[name] for name in parts)
        used = min(used, accounted + max(OWN_ANONYMOUS, round(MOST_UNACCOUNTED * total)))
    room = size - _own_bytes(size)
    anonymous = min(room, max(0, used - OWN_ANONYMOUS))
    clean = min(room - anonymous, max(0, cache - dirty - OWN_CACHE))
    dirty = min(room - anonymous - clean, dirty)
    in_use = anonymous + clean + dirty
    free = min(room - in_use, total - used - cache)
    freed = min(free, max(0, user.held.value - _own_bytes(size) - in_use)) if user.held else None
    return Guest(user, size, anonymous, clean, dirty, freed, free, memory.line)


def _from_cp(user: User, examples: dict[tuple[str, int], Guest]) -> Guest:
    """It is divided like a guest of the same name and size, or else into halves."""
    assert user.size and user.held
    size = user.size.value
    held = max(0, min(user.held.value, size) - _own_bytes(size))
    like = examples.get((stem(user.userid), size))
    if like and (whole := like.anonymous + like.clean + like.dirty + (like.freed or 0)):
        parts = like.anonymous, like.clean, like.dirty, like.freed or 0
        anonymous, clean, dirty, freed = (part * held // whole for part in parts)
        free = size - _own_bytes(size) - anonymous - clean - dirty
        return replace(
            like, user=user, anonymous=anonymous, clean=clean, dirty=dirty, freed=freed, free=free
        )
    return Guest(user, size, held // 2, held // 2, 0, 0, 0, None)


def kinds(guests: list[Guest]) -> dict[str, list[Guest]]:
    """By a name for each group. Guests that are named alike, and are alike, make one."""
    stems = Counter(stem(guest.user.userid) for guest in guests)
    found = _sorted_into_kinds(guests, lambda name: name, LIKENESS)
    if len(found) > MOST_KINDS:
        found = _sorted_into_kinds(guests, lambda name: name * (stems[name] > 2), 2 * LIKENESS)
    named: dict[str, list[Guest]] = {}
    for members in sorted(found, key=len, reverse=True):
        own = {stem(guest.user.userid) for guest in members}
        name = own.pop()[:16] if len(own) == 1 else "guests"
        sized = f"{name}-{format_size(members[0].size).lower()}"
        choices = (name, sized, *(f"{sized}-{number}" for number in range(2, len(found) + 2)))
        named[next(choice for choice in choices if choice not in named)] = members
    return named


def _sorted_into_kinds(
    guests: list[Guest], family: Callable[[str], str], likeness: float
) -> list[list[Guest]]:
    found: defaultdict[object, list[list[Guest]]] = defaultdict(list)
    for guest in guests:
        cpus = guest.user.cpus.value if guest.user.cpus else 1
        alike = found[family(stem(guest.user.userid)), guest.size, cpus, guest.source is None]
        for members in alike:
            first = members[0]
            gaps = first.anonymous - guest.anonymous, first.clean - guest.clean
            if max(map(abs, gaps)) <= likeness * guest.size:
                members.append(guest)
                break
        else:
            alike.append([guest])
    return [members for alike in found.values() for members in alike]
