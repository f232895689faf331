"""`Host` and each of `Guests`: all that a policy can see and touch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cpbase.words import nearest
from vmrm.mom.reader import Place
from vmrm.mom.values import Fault, Function, Value, is_number, show

Row = Mapping[str, float | None]
"""One sample's fields. A field that is absent or None is missing."""

KSM_CONTROLS = ("ksm_run", "ksm_pages_to_scan", "ksm_sleep_millisecs")
WHOLE_CONTROLS = frozenset({"balloon_target", "ksm_merge_across_nodes", *KSM_CONTROLS})


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


HOST_FIELDS = _names("""
    mem_available mem_unused mem_free anon_pages swap_in swap_out swap_total swap_usage cpu_count
    time_year time_month time_day time_hour time_minute time_second time_microsecond
    ksm_run ksm_pages_to_scan ksm_sleep_millisecs ksm_pages_shared ksm_pages_sharing
    ksm_pages_unshared ksm_pages_volatile ksm_full_scans ksm_merge_across_nodes ksm_shareable
    ksmd_cpu_usage
""")
GUEST_FIELDS = _names("""
    balloon_cur balloon_min balloon_max mem_available mem_unused mem_free major_fault minor_fault
    swap_in swap_out swap_total swap_usage rss host_minor_faults host_major_faults
    vcpu_count vcpu_quota vcpu_period vcpu_user_limit io_tune io_tune_current
    balloon_asked mem_usable mem_cache refaults
""")


class Setting(NamedTuple):
    value: Value
    place: Place


class Entity:
    def __init__(
        self, properties: Mapping[str, Value], fields: frozenset[str], history: Sequence[Row]
    ) -> None:
        """`history` has at least one row, and the latest is last."""
        self.name: str = properties["name"]
        self.controls: dict[str, Setting] = {}
        # The missing field that was last read as nil, and one that was averaged to zero.
        self.read_as_nil: str | None = None
        self.read_as_zero: str | None = None
        self._properties = properties
        self._fields = fields | history[-1].keys()
        self._history = history
        self._averages: dict[str, float] = {}
        self._variables: dict[str, Value] = {}

    def __str__(self) -> str:
        return self.name

    def member(self, name: str, place: Place) -> Value:
        """What `entity.name` is. This table, not Python's attributes, decides what exists."""
        if name in self._fields:
            return self._latest(name)
        methods = (
            Function("Stat", self._latest, 1, 2),
            Function("StatAvg", self._average, 1, 1),
            Function("Control", lambda key, value: self._control(key, value, place), 2, 2),
            Function("GetControl", self._get_control, 1, 1),
            Function("Prop", self._property, 1, 1),
            Function("SetVar", lambda key, value: self._variables.update({_key(key): value}), 2, 2),
            Function("GetVar", lambda key: self._variables.get(_key(key)), 1, 1),
        )
        for method in methods:
            if method.name == name:
                return method
        if name in self._properties:
            raise Fault(f'{name} is a property; read it with Prop "{name}"')
        raise self._lacks("field or method", name, [*self._fields, *(m.name for m in methods)])

    def _latest(self, name: Value, default: Value = None) -> Value:
        value = self._history[-1].get(self._field(name))
        if value is not None:
            return value
        self.read_as_nil = name
        return default

    def _average(self, name: Value) -> float:
        if self._field(name) not in self._averages:
            known = [value for row in self._history if (value := row.get(name)) is not None]
            self._averages[name] = sum(known) / len(known) if known else 0.0
            if not known:
                self.read_as_zero = name
        return self._averages[name]

    def _control(self, name: Value, value: Value, place: Place) -> None:
        is_text = isinstance(value, str) and _key(name) not in WHOLE_CONTROLS
        if not (value is None or is_number(value) or is_text):
            raise Fault(f"the control {show(name)} needs a number, not {show(value)}")
        self.controls[_key(name)] = Setting(value, place)

    def _get_control(self, name: Value) -> Value:
        setting = self.controls.get(_key(name))
        return setting.value if setting else None

    def _property(self, name: Value) -> Value:
        if _key(name) not in self._properties:
            raise self._lacks("property", name, list(self._properties))
        return self._properties[name]

    def _field(self, name: Value) -> str:
        if _key(name) not in self._fields:
            raise self._lacks("field", name, list(self._fields))
        return str(name)

    def _lacks(self, what: str, name: str, known: list[str]) -> Fault:
        guess = nearest(name, sorted(known))
        hint = f"; did you mean {guess}?" if guess else ""
        return Fault(f"{self.name} has no {what} {show(name)}{hint}")


def _key(name: Value) -> str:
    if not isinstance(name, str):
        raise Fault(f"a name in quotes must stand here, not {show(name)}")
    return name
