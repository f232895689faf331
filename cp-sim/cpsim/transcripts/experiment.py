"""Writes what the pastes say as an experiment, with the source of each value beside it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import tomlkit
from tomlkit.items import Table

from cpbase.errors import InputError
from cpbase.units import GIB, MIB, format_size
from cpbase.words import printable, some_of
from cpsim.config.servers import MOST_SERVERS
from cpsim.spec import MAX_CPUS, VMRM_USERID
from cpsim.transcripts.facts import Fact, Line, Snapshot, User
from cpsim.transcripts.guests import OWN_BUSY, Guest, kinds, linux_guests, stem

# Each is the kindest value, the one that is written, and the harshest.
BUSY_ANONYMOUS, BUSY_CLEAN = (0.1, 0.3, 0.8), (0.05, 0.2, 0.6)
TIMES_THE_WORKING_SET = (0.5, 1.0, 3.0)
SECONDS_TO_USE_ALL_THAT_IS_BUSY = (60.0, 10.0, 2.0)
ANONYMOUS_SHARE = (0.2, 0.5, 0.9)
# A working set near all that the guest has says only that nothing was short.
TELLING_WORKING_SET = 0.8
LEAST_PAGING = 1 * GIB


@dataclass(frozen=True)
class Imported:
    text: str
    # By group.
    counts: dict[str, int]
    missing: list[str]
    remarks: list[str]


def as_experiment(snapshot: Snapshot) -> Imported:
    """Raises `InputError` without real storage or without a Linux guest."""
    guests = linux_guests(snapshot)
    storage = snapshot.real_storage or _likely_storage(snapshot)
    if not (storage and guests):
        raise InputError(_refusal(snapshot, storage, guests))
    return _Writer(snapshot, storage, guests).write()


def _likely_storage(snapshot: Snapshot) -> Fact[int] | None:
    """A bare `STORAGE =` is the system's if it holds the guests, and need not be one's own size."""
    users = snapshot.users.values()
    resident = sum(user.resident.value for user in users if user.resident)
    sizes = {user.size.value for user in users if user.size}
    is_privileged = snapshot.paging or sum(bool(user.resident) for user in users) > 1
    possible = {
        fact.value: fact for fact in snapshot.unsure_storage if fact.value >= 0.95 * resident
    }
    telling = [fact for size, fact in possible.items() if size not in sizes]
    if not telling and is_privileged:
        telling = list(possible.values())
    largest = max(sizes, default=0)
    is_sure = len(telling) == 1 and (is_privileged or telling[0].value > largest > 0)
    return telling[0] if is_sure else None


def _refusal(snapshot: Snapshot, storage: Fact[int] | None, guests: list[Guest]) -> str:
    found = {"real storage": storage, "paging space": snapshot.paging, "xstor": snapshot.xstor}
    read = [f"{name} of {format_size(f.value)} ({f.line})" for name, f in found.items() if f]
    read += [f"users {some_of(list(snapshot.users))}"] * bool(snapshot.users)
    lines = ["the pastes are not enough for an experiment."]
    if not storage:
        unsure = some_of([str(fact.line) for fact in snapshot.unsure_storage])
        doubt = f" ({unsure} could be a user's size)" * bool(unsure)
        lines.append(f"Missing: real storage{doubt}. QUERY FRAMES, with class B or E, gives it.")
    if not guests:
        lines.append(
            "Missing: the size and memory of any Linux guest. INDICATE USER userid for each, "
            "`hyptop -b -n 1 -f u,a`, or a guest's /proc/meminfo gives them."
        )
    lines += [f"Read: {'; '.join(read)}."] * bool(read)
    return "\n".join([*lines, *(f"Note: {remark}." for remark in snapshot.remarks)])


def _whole_mib(size: float) -> str:
    return format_size(int(size / MIB) * MIB)


def _from(lines: Iterable[Line | None]) -> str:
    return some_of(list(dict.fromkeys(str(line) for line in lines if line)), most=3)


def _put(table: Table, key: str, value: Any, source: str) -> None:
    table[key] = tomlkit.item(value).comment(printable(source))


class _Writer:
    def __init__(self, snapshot: Snapshot, storage: Fact[int], guests: list[Guest]) -> None:
        self._snapshot = snapshot
        self._storage = storage
        self._kinds = kinds(guests)
        self._guests = guests
        self._assumed = tomlkit.table()
        self._missing: list[str] = []
        self._remarks = list(snapshot.remarks)

    def write(self) -> Imported:
        unmeasured = self._unmeasured()
        counts = {
            name: len(members) + len(unmeasured[name]) for name, members in self._kinds.items()
        }
        if (total := sum(counts.values())) > MOST_SERVERS:
            raise InputError(f"the pastes have {total} guests, and the limit is {MOST_SERVERS}")
        tables = self._machine(sum(n * self._kinds[name][0].size for name, n in counts.items()))
        tables["groups"] = groups = tomlkit.table(is_super_table=True)
        for name, members in self._kinds.items():
            groups[name] = self._group(name, members, unmeasured[name])
        self._note_lacks()
        document = tomlkit.document()
        heading = ["Made by `cpsim import`. Each value names the line that gave it, or is assumed."]
        heading += [f"Missing: {each}." for each in self._missing]
        for line in (*heading, *(f"Note: {each}." for each in self._remarks)):
            document.add(tomlkit.comment(printable(line)))
        self._assumed.comment("The kindest and the harshest value. Delete a line once you know it.")
        document.update({**tables, "assumed": self._assumed})
        return Imported(tomlkit.dumps(document), counts, self._missing, self._remarks)

    def _unmeasured(self) -> dict[str, list[User]]:
        """Users of whom only the name is known join the largest group that is named like them."""
        found: dict[str, list[User]] = {name: [] for name in self._kinds}
        measured, left = {guest.user.userid for guest in self._guests}, list[User]()
        for user in self._snapshot.users.values():
            is_small = user.size and user.held
            if user.userid in measured or user.runs_cms or is_small or user.userid == VMRM_USERID:
                continue
            named_alike = (
                name
                for name, members in self._kinds.items()
                if stem(members[0].user.userid) == stem(user.userid)
                and (not user.size or user.size.value == members[0].size)
            )
            (found[name] if (name := next(named_alike, None)) else left).append(user)
        if left:
            names = some_of([user.userid for user in left])
            self._missing.append(f"the memory of {names}, who are left out; INDICATE USER gives it")
        small = [u for u in self._snapshot.users.values() if u.userid not in measured and u.size]
        if resident := sum(user.resident.value for user in small if user.resident and user.held):
            self._remarks.append(
                f"{some_of([user.userid for user in small])} run no Linux, and are left out with "
                f"their {resident / MIB:.0f}M"
            )
        return found

    def _machine(self, defined_bytes: int) -> dict[str, Table]:
        snapshot = self._snapshot
        system, disks, model, run = (tomlkit.table() for _ in range(4))
        level = snapshot.level or snapshot.level_sign
        self._fact(system, "level", level, 7, "the level of z/VM", "QUERY CPLEVEL")
        _put(system, "storage", format_size(self._storage.value), str(self._storage.line))
        if level and level.value < 7:
            used = sum(user.in_xstor.value for user in snapshot.users.values() if user.in_xstor)
            self._size(system, "xstor", snapshot.xstor, used, "xstor", "QUERY XSTORE")
        ample = max(LEAST_PAGING, 2 * defined_bytes)
        self._size(system, "paging", snapshot.paging, ample, "paging space", "QUERY ALLOC PAGE")
        for key, fact in (("mdc", snapshot.mdc), ("cp_storage", snapshot.cp_storage)):
            if fact:
                _put(system, key, fact.value, str(fact.line))
        if volumes := snapshot.paging_volumes:
            _put(disks, "paging_volumes", min(volumes.value, 4096), str(volumes.line))
        is_old = bool(level and level.value < 7)
        io_times = ("6ms", "12ms", "20ms") if is_old else ("0.2ms", "0.4ms", "1ms")
        self._range(disks, "disks", "io_time", io_times, "assumed")
        _put(model, "machine", "z9" if is_old else "z16", "assumed")
        if snapshot.processors:
            _put(
                model,
                "processors",
                min(snapshot.processors.value, 4096),
                str(snapshot.processors.line),
            )
        else:
            self._missing.append("the number of processors; INDICATE LOAD gives it")
        seen = dict(snapshot.mechanisms)
        if "cmma" in seen:
            seen.pop("cmma-unused", None)
        source = _from(seen.values()) or "assumed; QUERY MEMASSIST shows whether guests use ESSA"
        _put(run, "mode", "+".join(sorted(seen)) or "none", source)
        return {"system": system, "disks": disks, "model": model, "run": run}

    def _fact(
        self,
        table: Table,
        key: str,
        fact: Fact[float] | None,
        usual: float,
        what: str,
        command: str,
    ) -> None:
        _put(table, key, fact.value if fact else usual, str(fact.line) if fact else "assumed")
        self._missing += [f"{what}; {command} gives it"] * (not fact)

    def _size(
        self, table: Table, key: str, fact: Fact[int] | None, usual: int, what: str, command: str
    ) -> None:
        size = format_size(fact.value) if fact else _whole_mib(usual)
        _put(table, key, size, str(fact.line) if fact else "assumed")
        self._missing += [f"{what}; {command} gives it"] * (not fact)

    def _range(
        self, table: Table, path: str, key: str, values: Iterable[object], source: str
    ) -> None:
        kindest, written, harshest = values
        _put(table, key, written, source)
        if kindest != harshest:
            _put(self._assumed, f"{path}.{key}", [str(kindest), str(harshest)], "assumed")

    def _group(self, name: str, members: list[Guest], unmeasured: list[User]) -> Table:
        group, users = tomlkit.table(), [guest.user for guest in members]
        sized_at = _from(user.size.line for user in users if user.size)
        who = f"{some_of([user.userid for user in users])} at {sized_at}"
        if unmeasured:
            who += f"; {some_of([user.userid for user in unmeasured])} assumed to be like them"
        _put(group, "count", len(members) + len(unmeasured), who)
        size, cpus = users[0].size, users[0].cpus
        assert size
        _put(group, "storage", _whole_mib(size.value), str(size.line))
        _put(
            group,
            "cpus",
            min(cpus.value, MAX_CPUS) if cpus else 1,
            str(cpus.line) if cpus else "assumed",
        )
        disks = [disk for user in users for disk in user.virtual_disks.values()]
        swaps = [u.memory for u in users if u.memory and "SwapTotal" in u.memory.fields]
        if (on_vdisks := sum(disk.value for disk in disks) / len(users)) >= MIB:
            _put(group, "swap", _whole_mib(on_vdisks), _from(disk.line for disk in disks))
            _put(group, "swap_on_vdisk", True, "assumed of those V-DISKs")
        elif swaps:
            swap = fmean(memory.fields["SwapTotal"] for memory in swaps)
            _put(group, "swap", _whole_mib(swap), _from(memory.line for memory in swaps))
        group["workload"] = self._workload(f"groups.{name}.workload", members)
        return group

    def _workload(self, path: str, members: list[Guest]) -> Table:
        def mean(part: Callable[[Guest], float]) -> float:
            return fmean(map(part, members))

        table, users = tomlkit.table(), [guest.user for guest in members]
        _put(table, "kind", "profile", "assumed")
        anonymous, clean = max(MIB, mean(lambda g: g.anonymous)), mean(lambda g: g.clean)
        held = _from(user.held.line for user in users if user.held)
        if source := _from(guest.source for guest in members):
            for key, size in (("anonymous", anonymous), ("clean", clean)):
                _put(table, key, _whole_mib(size), source)
            _put(table, "dirty", _whole_mib(mean(lambda guest: guest.dirty)), source)
            free = mean(lambda guest: guest.free)
            freed = mean(lambda guest: guest.free / 2 if guest.freed is None else guest.freed)
            # With hints or a balloon, CP has already let go of some that it would otherwise hold.
            most = free if self._snapshot.mechanisms or not held else freed
            sizes = map(_whole_mib, (freed if held else 0, freed, most))
            used = f"what CP holds beyond those, {held}" if held else f"assumed: half of {source}"
            self._range(table, path, "free", sizes, used)
        else:
            whole, split = anonymous + clean, f"assumed: half of what CP holds, {held}"
            parts = (_whole_mib(max(MIB, share * whole)) for share in ANONYMOUS_SHARE)
            self._range(table, path, "anonymous", parts, split)
            self._range(
                table, path, "clean", (_whole_mib((1 - s) * whole) for s in ANONYMOUS_SHARE), split
            )
        self._demand(table, path, users, anonymous, clean)
        return table

    def _demand(
        self, table: Table, path: str, users: list[User], anonymous: float, clean: float
    ) -> None:
        shares, source = (BUSY_ANONYMOUS, BUSY_CLEAN), "assumed"
        sets = [user.working_set for user in users if user.working_set]
        working = fmean(each.value for each in sets) - OWN_BUSY if sets else None
        if working is not None:
            share = max(0.01, working / (anonymous + clean))
            kindest, written, harshest = (min(1, share * times) for times in TIMES_THE_WORKING_SET)
            lines = _from(each.line for each in sets)
            if share < TELLING_WORKING_SET:
                shares, source = ((kindest, written, harshest),) * 2, f"assumed from WS, {lines}"
            else:
                shares = (BUSY_ANONYMOUS[0], written, 1), (BUSY_CLEAN[0], written, 1)
                source = f"assumed from WS, which may be far more than is busy, {lines}"
        for key, values in zip(("anonymous_busy", "clean_busy"), shares, strict=True):
            self._range(table, path, key, (f"{value:.0%}" for value in values), source)
        busy_mib = max(1, (shares[0][1] * anonymous + shares[1][1] * clean) / MIB)
        rates = (float(f"{busy_mib / seconds:.2g}") for seconds in SECONDS_TO_USE_ALL_THAT_IS_BUSY)
        self._range(table, path, "rate", rates, "assumed: all that is busy is used in 10 s")
        cpus = min(users[0].cpus.value, MAX_CPUS) if users[0].cpus else 1
        _put(table, "connections", cpus + 1, "assumed")
        if loads := [user.load for user in users if user.load]:
            load = min(cpus, fmean(each.value for each in loads))
            _put(table, "cpu", f"{load:.1%}", _from(each.line for each in loads))

    def _note_lacks(self) -> None:
        lacks: dict[str, Callable[[Guest], bool]] = {
            "what is anonymous, cache or free in {}; `cat /proc/meminfo` there gives it": (
                lambda guest: not guest.source
            ),
            "what CP holds of {}; INDICATE USER userid gives it": lambda guest: not guest.user.held,
            "the processor use of {}; `hyptop -b -n 1 -f c` gives it": lambda g: not g.user.load,
        }
        for text, is_lacking in lacks.items():
            if userids := [guest.user.userid for guest in self._guests if is_lacking(guest)]:
                self._missing.append(text.format(some_of(userids)))
