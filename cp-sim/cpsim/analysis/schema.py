"""The parts of result.json that are read back. docs/results.md describes the fields."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from cpsim.analysis.page_maps import PageMaps
from cpsim.analysis.trust import doubts
from cpsim.config.experiment import Experiment

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Control characters would drive a terminal, and XML cannot hold them."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


Text = Annotated[str, AfterValidator(printable)]
# The upper bound keeps sums and squares finite.
Amount = Annotated[float, Field(ge=0, le=1e18, strict=True)]
Seconds = Annotated[Amount, Field(ge=1e-6)]
Whole = Annotated[int, Field(ge=0, le=10**18)]
Positive = Annotated[Whole, Field(ge=1)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Latency(Part):
    p50: Amount | None
    p95: Amount | None
    p99: Amount | None


class Host(Part):
    cpu_busy: Amount
    cp_busy: Amount | None = None
    busiest_guest_busy: Amount | None = None
    cpu_limited: bool = False


class GroupTick(Part):
    resident_mib: Amount


class Group(Part):
    name: Text
    transactions: Whole
    tx_per_s: Amount
    errors: Whole
    latency_ms: Latency
    resident_mib: Amount


class Touch(Part):
    first: Amount | None = None
    again: Amount | None = None


class WholeRun(Part):
    ballooned_pages: Whole = 0
    balloon_frames_freed: Whole = 0
    reported_frames_freed: Whole = 0


class Ksm(Part):
    pages_sharing: Whole


class Tick(Part):
    time_s: Amount
    phase: Text
    tx_per_s: Amount
    stolen_unused_per_s: Amount
    stolen_volatile_per_s: Amount
    stolen_stable_per_s: Amount
    xstor_in_per_s: Amount
    xstor_out_per_s: Amount
    dasd_in_per_s: Amount
    dasd_out_per_s: Amount
    # Below zero while CP draws on its reserve.
    free_mib: float
    resident_mib: Amount
    mdc_mib: Amount
    mdc_xstor_mib: Amount
    xstor_mib: Amount
    held_mib: Amount | None = None
    host_mib: Amount | None = None
    groups: dict[Text, GroupTick] = {}


class Batch(Part):
    """Totals over a stretch of the measured interval."""

    seconds: Amount
    transactions: Amount
    stolen: Amount
    stolen_stable: Amount
    paged: Amount


class GuestDecision(Part):
    action: Text
    size_pages: Whole


class Decision(Part):
    time_s: Amount
    shortage: bool
    reason: Text
    guests: list[GuestDecision]


class Place(Part):
    """Where a run belongs in a sweep."""

    case: Text = ""
    varied: dict[Text, Text] = {}
    repeat: Positive = 1


class Run(Part):
    mode: Text
    engine: Literal["live", "model"]
    servers: Positive
    overcommit: Amount
    seconds: Seconds
    tx_per_s: Amount
    equivalent_tx_per_s: Amount | None = None
    latency_ms: Latency
    errors: Whole
    bad_bodies: Whole
    cpu_ms_per_tx: Amount | None
    cpu_cores: Amount
    processors: Positive
    cpu_utilization: Amount
    itr: Amount | None
    essa_ops: Whole
    discard_faults: Whole
    stolen_unused: Whole
    stolen_volatile: Whole
    stolen_stable: Whole
    xstor_in: Whole
    xstor_out: Whole
    dasd_in: Whole
    dasd_out: Whole
    mdc_hit_ratio: Amount | None
    paging_used_mib: Amount
    paging_busy: Amount | None
    user_disk_busy: Amount | None
    diag10_pages: Whole
    shrink_messages: Whole
    min_guest_mib: Amount
    mib_per_s: Amount | None = None
    touch_ms_per_mib: Touch = Touch()
    guest_memory_mib: float | None = None
    guest_swap_in: Whole = 0
    guest_swap_out: Whole = 0
    guest_refaults: Whole | None = None
    ksm: Ksm | None = None
    groups: list[Group] = []
    whole_run: WholeRun = WholeRun()
    host: Host | None
    config: Experiment
    versions: dict[Text, Text]
    problems: list[Text]
    warnings: list[Text]
    sweep: Place = Place()
    series: list[Tick] = []
    vmrm_decisions: list[Decision] = []
    page_maps: PageMaps | None = None
    # A baseline holds these in place of the long lists.
    batches: list[Batch] = []
    digests: dict[Text, Text] = {}
    # The run as the file has it, fields that are not named above included.
    fields: dict[str, Any] = Field(repr=False)

    @model_validator(mode="before")
    @classmethod
    def _keep_fields(cls, data: object) -> object:
        return {**data, "fields": data} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _varied_keys_exist(self) -> Self:
        if unknown := self.sweep.varied.keys() - self.settings.keys():
            raise ValueError(f"it varies {min(unknown)}, which is no key of an experiment")
        return self

    @model_validator(mode="after")
    def _doubts_can_be_found(self) -> Self:
        try:
            _ = self.doubts
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ValueError(f"a field that its trust depends on: {error}") from None
        return self

    @cached_property
    def doubts(self) -> list[str]:
        """A baseline keeps its own, but not all that they follow from."""
        found = [*self.fields.get("doubts", ()), *doubts(self.fields, self.config)]
        return list(dict.fromkeys(map(printable, found)))

    @property
    def trusted(self) -> bool:
        return not (self.problems or self.doubts)

    @property
    def settings(self) -> dict[str, Any]:
        """The experiment's values by dotted key."""
        return dict(by_dotted_key(self.config.resolved()))


def by_dotted_key(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from by_dotted_key(value, f"{prefix}{key}.")
        else:
            yield prefix + key, tuple(value) if isinstance(value, list) else value


class NotRun(Part):
    mode: Text
    error: Text
    sweep: Place = Place()


class Result(Part):
    runs: list[Run]
    aborted: list[NotRun] = []
    skipped: list[NotRun] = []
    notes: list[Text] = []


def describe(mode: str, place: Place) -> str:
    """A name for a point, such as `cmma, servers.count=8`."""
    name = ", ".join([mode, *(f"{key}={value}" for key, value in place.varied.items())])
    return f"{place.case}: {name}" if place.case else name
