"""A run, as the measurement builds it and as result.json holds it. The manual has each field.

A default stands for a field that a stored result or a baseline may lack.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer, model_validator

from cpbase.sample import Hints
from cpbase.words import printable
from cpsim.config.experiment import Experiment
from cpsim.results.page_maps import PageMaps
from cpsim.spec import Accelerator
from cpsim.types import EngineName, Json

Text = Annotated[str, AfterValidator(printable)]
# The upper bound keeps sums and squares finite.
Amount = Annotated[float, Field(ge=0, le=1e18, strict=True)]
Seconds = Annotated[Amount, Field(ge=1e-6)]
Whole = Annotated[int, Field(ge=0, le=10**18)]
Positive = Annotated[Whole, Field(ge=1)]


class Part(BaseModel):
    """Fields that are not named, such as CP's rarer counters, are kept too."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="allow", defer_build=True)

    def as_json(self) -> Json:
        return self.model_dump(mode="json", exclude_unset=True, by_alias=True)


class Latency(Part):
    p50: Amount | None
    p95: Amount | None
    p99: Amount | None


class Touch(Part):
    first: Amount | None = None
    again: Amount | None = None


class Requests(Part):
    seconds: Amount = 0
    transactions: Whole = 0
    errors: Whole = 0
    timeouts: Whole = 0
    bad_bodies: Whole = 0


class Priming(Requests):
    files_read: Whole = 0
    disk_delay: bool = False


class WholeRun(Requests):
    ballooned_pages: Whole = 0
    balloon_frames_freed: Whole = 0
    reported_pages: Whole = 0
    reported_frames_freed: Whole = 0


class Service(Requests):
    """What a group or a whole run did in the measured interval."""

    mode: Text = ""
    tx_per_s: Amount
    latency_ms: Latency
    mib_per_s: Amount | None = None
    touch_ms_per_mib: Touch = Touch()
    xstor_in: Whole = 0
    xstor_out: Whole = 0
    dasd_in: Whole = 0
    dasd_out: Whole = 0
    guest_swap_in: Whole = 0
    guest_swap_out: Whole = 0
    guest_refaults: Whole | None = None


class Group(Service):
    name: Text
    userids: list[Text] = []
    workload: Text = ""
    resident_mib: Amount


class Guest(Part):
    userid: Text
    transactions: Whole
    errors: Whole
    bad_bodies: Whole = 0
    cpu_s: Amount = 0
    min_mib: Amount = 0
    resident_mib: Amount = 0
    xstor_mib: Amount = 0
    dasd_mib: Amount = 0
    hints: Hints | None = None


class FailedGuest(Part):
    userid: Text
    reason: Text


class Host(Part):
    processors: Positive = 1
    emulated: bool = False
    cpu_busy: Amount
    cp_busy: Amount = 0
    busiest_guest_busy: Amount = 0
    device_cpu_s: Amount = 0
    cpu_limited: bool = False
    suggested_dilation: Positive | None = None
    memory_mib: Amount = 0
    peak_memory_mib: Amount = 0
    memory_bound_mib: Amount = 0
    process_mib: Amount = 0
    shared_mib: Amount = 0
    page_cache_mib: Amount = 0
    wall_seconds: Amount = 0


class Devices(Part):
    delay: bool
    paging_volumes: Positive
    user_volumes: Positive
    overlap: Positive = 1
    io_ms: Amount
    page_ms: Amount
    block_pages: Positive


class Ksm(Part):
    run: Whole = 0
    full_scans: Whole = 0
    pages_shared: Whole = 0
    pages_sharing: Whole


class GroupTick(Part):
    tx_per_s: Amount = 0
    resident_mib: Amount
    held_mib: Amount = 0


class Tick(Part):
    time_s: Amount
    phase: Text
    tx_per_s: Amount
    errors: Whole = 0
    cpu_cores: Amount = 0
    stolen_unused_per_s: Whole
    stolen_volatile_per_s: Whole
    stolen_stable_per_s: Whole
    xstor_in_per_s: Whole
    xstor_out_per_s: Whole
    dasd_in_per_s: Whole
    dasd_out_per_s: Whole
    # Below zero while CP draws on its reserve.
    free_mib: float
    resident_mib: Amount
    mdc_mib: Amount
    mdc_xstor_mib: Amount
    xstor_mib: Amount
    paging_mib: Amount = 0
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
    userid: Text = ""
    action: Text
    size_pages: Whole
    target_pages: Whole = 0
    actual_pages: Whole | None = None
    reversals: Whole = 0
    refused: Text | None = None


class KsmDecision(Part):
    reason: Text


class Decision(Part):
    time_s: Amount
    policy: Text = ""
    shortage: bool
    reason: Text
    guests: list[GuestDecision]
    growth_pending: bool = False
    ksm: KsmDecision | None = None
    policy_sha256: Text | None = None
    error: Text | None = None
    warnings: dict[Text, Text] = {}


class Place(Part):
    """Where a run belongs in a sweep."""

    case: Text = ""
    varied: dict[Text, Text] = {}
    repeat: Positive = 1

    def name_of(self, mode: str, with_repeat: bool = False) -> str:
        """Such as `cmma, servers.count=8`."""
        parts = [mode, *(f"{key}={value}" for key, value in self.varied.items())]
        name = ", ".join(parts + [f"repeat {self.repeat}"] * (with_repeat and self.repeat > 1))
        return f"{self.case}: {name}" if self.case else name


class Run(Service):
    """One mode of one experiment, measured once."""

    mode: Text
    engine: EngineName
    # None on the model. A stored result may lack it.
    accelerator: Accelerator | None = None
    servers: Positive
    overcommit: Amount
    seconds: Seconds
    dilation: Amount = 1
    equivalent_tx_per_s: Amount | None = None
    equivalent_latency_ms: Latency | None = None
    # By group.
    mean_latency_ms: dict[Text, Amount | None] = {}
    cpu_ms_per_tx: Amount | None
    cpu_s: Amount | None = None
    cp_cpu_s: Amount | None = None
    cpu_cores: Amount
    processors: Positive
    cpu_utilization: Amount
    itr: Amount | None
    essa_ops: Whole
    discard_faults: Whole
    stolen_unused: Whole
    stolen_volatile: Whole
    stolen_stable: Whole
    stolen_dead: Whole | None = None
    reported_pages: Whole = 0
    cow_breaks: Whole = 0
    disk_reads: Whole = 0
    mdc_hits: Whole = 0
    mdc_misses: Whole = 0
    mdc_hit_ratio: Amount | None
    mdc_mib: Amount = 0
    paging_used_mib: Amount
    paging_busy: Amount | None
    user_disk_busy: Amount | None
    diag10_pages: Whole
    shrink_messages: Whole
    balloon_reversals: Whole = 0
    min_guest_mib: Amount
    guest_memory_mib: float | None = None
    least_guest_memory_mib: float | None = None
    most_guest_memory_mib: float | None = None
    stable_memory_mib: Amount | None = None
    ksm: Ksm | None = None
    settled: bool = True
    unsettled_reason: Text | None = None
    settle_seconds: Amount = 0
    failed_guests: list[FailedGuest] = []
    priming: Priming = Priming()
    whole_run: WholeRun = WholeRun()
    host: Host | None
    device_model: Devices | None = None
    config: Annotated[Experiment, PlainSerializer(Experiment.resolved)]
    versions: dict[Text, Text]
    trusted: bool = True
    problems: list[Text]
    doubts: list[Text] = []
    warnings: list[Text]
    sweep: Place = Place()
    groups: list[Group] = []
    guests: list[Guest] = Field(default=[], repr=False)
    vmrm_decisions: list[Decision] = Field(default=[], repr=False)
    series: list[Tick] = Field(default=[], repr=False)
    page_maps: PageMaps | None = Field(default=None, repr=False)
    # A baseline holds these in place of the long lists.
    batches: list[Batch] = []
    digests: dict[Text, Text] = {}

    @model_validator(mode="after")
    def _varied_keys_exist(self) -> Self:
        if self.sweep.varied and (unknown := self.sweep.varied.keys() - self.settings.keys()):
            raise ValueError(f"it varies {min(unknown)}, which is no key of an experiment")
        return self

    @property
    def name(self) -> str:
        return self.sweep.name_of(self.mode)

    @property
    def settings(self) -> dict[str, Any]:
        """The experiment's values by dotted key."""
        return dict(by_dotted_key(self.config.resolved()))


class NotRun(Part):
    mode: Text
    error: Text
    sweep: Place = Place()

    @property
    def name(self) -> str:
        return self.sweep.name_of(self.mode)


def by_dotted_key(table: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from by_dotted_key(value, f"{prefix}{key}.")
        else:
            yield prefix + key, tuple(value) if isinstance(value, list) else value
