"""CP's monitor sample, as it arrives in JSON. cp-sim/control/src/sample.rs explains each field."""

from typing import Literal, TypedDict

# What a guest tells CP with ESSA: nothing, its free pages, or its clean page cache too.
Hints = Literal["none", "unused", "volatile"]


class Counters(TypedDict):
    essa_ops: int
    discard_faults: int
    discards_found: int
    refused_accesses: int
    diag10_pages: int
    reported_pages: int
    reported_frames_freed: int
    ballooned_pages: int
    balloon_frames_freed: int
    ksm_merges: int
    cow_breaks: int
    first_touches: int
    frame_waits: int
    async_faults: int
    stolen_unused: int
    stolen_volatile: int
    stolen_stable: int
    xstor_in: int
    xstor_out: int
    dasd_in: int
    dasd_out: int
    disk_reads: int
    disk_writes: int
    guest_swap_in: int
    guest_swap_out: int
    mdc_hits: int
    mdc_misses: int
    smsgs_received: int


class Census(TypedDict):
    stable_resident: int
    stable_preserved: int
    stable_zero: int
    unused_resident: int
    unused_zero: int
    potentially_volatile: int
    volatile_resident: int
    discarded: int
    released: int
    working_set: int
    shared: int
    pinned: int


class Ending(TypedDict):
    failed: bool
    reason: str


class Memassist(TypedDict):
    setting: bool
    enabled: bool
    active: bool


class SpecialMessage(TypedDict):
    sender: str
    text: str


class BalloonSample(TypedDict):
    target_pages: int
    actual_pages: int


class GuestStats(TypedDict):
    age_s: float
    total_pages: int | None
    free_pages: int | None
    available_pages: int | None
    cache_pages: int | None
    swap_in: int | None
    swap_out: int | None
    major_faults: int | None
    minor_faults: int | None
    refaults: int | None
    oom_kills: int | None


class UserSample(TypedDict):
    userid: str
    classes: str
    guest: bool
    logged_on: bool
    ended: Ending | None
    pid: int | None
    resets: int
    connected_s: float
    cpu_s: float
    cpus: int
    devices: list[int]
    storage_pages: int
    max_storage_pages: int
    resident_pages: int
    xstor_pages: int
    dasd_pages: int
    kept_slots: int
    invalid_pages: int
    reserved_pages: int
    shared_pages: int
    cap_pages: int | None
    balloon: BalloonSample | None
    stats: GuestStats | None
    page_wait: bool
    memassist: Memassist
    smsg: Literal["off", "on", "iucv"]
    last_smsg: SpecialMessage | None
    counters: Counters
    census: Census | None


class LastUsed(TypedDict):
    stolen_volatile: float
    stolen_stable: float
    dasd_out: float


class StorageSample(TypedDict):
    frames: int
    free_frames: int
    cp_frames: int
    xstor_pages: int
    xstor_used: int
    paging_pages: int
    paging_used: int
    paging_high: int
    aging_pages: int
    last_used_s: LastUsed


class Limits(TypedDict):
    min_pages: int
    max_pages: int


class MdcSample(TypedDict):
    on: bool
    storage_pages: int
    xstor_pages: int
    storage_limits: Limits
    xstor_limits: Limits


class KsmSample(TypedDict):
    run: int
    pages_to_scan: int
    sleep_millisecs: int
    pages_shared: int
    pages_sharing: int
    pages_unshared: int
    pages_volatile: int
    frames: int
    full_scans: int


class DeviceModel(TypedDict):
    delay: bool
    paging_volumes: int
    user_volumes: int
    overlap: int
    io_ms: float
    page_ms: float
    block_pages: int


class Sample(TypedDict):
    time_s: float
    level: Literal["5.4", "7"]
    processors: int
    cp_cpu_s: float
    essa: Literal["hardware", "simulated"]
    memassist: bool
    storage: StorageSample
    mdc: MdcSample
    ksm: KsmSample
    devices: DeviceModel
    paging_busy_s: float
    user_disk_busy_s: float
    counters: Counters
    stolen_dead: int | None
    users: list[UserSample]
    warnings: list[str]


def users_by_id(sample: Sample) -> dict[str, UserSample]:
    return {user["userid"]: user for user in sample["users"]}


def cache_pages(sample: Sample) -> int:
    """The minidisk cache, in storage and xstor."""
    return sample["mdc"]["storage_pages"] + sample["mdc"]["xstor_pages"]


def hints_given(user: UserSample) -> Hints | None:
    """Judged by CP's page states, since a kernel does not say. It needs a census."""
    census = user["census"]
    if not user["logged_on"] or census is None:
        return None
    if not user["memassist"]["active"]:
        return "none"
    marked = census["volatile_resident"] + census["potentially_volatile"] + census["discarded"]
    return "volatile" if marked or user["counters"]["stolen_volatile"] else "unused"
