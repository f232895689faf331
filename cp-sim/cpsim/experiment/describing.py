"""Turns a measurement into the fields of a run."""

from statistics import fmean

from cpbase.sample import Sample, cache_pages, hints_given, users_by_id
from cpbase.units import MIB, PAGE_BYTES, PAGES_PER_MIB
from cpsim.config.demand import offered_rate
from cpsim.config.experiment import Experiment
from cpsim.config.servers import ServerGroup
from cpsim.experiment.fields import latency, service
from cpsim.experiment.fields.host_limit import with_limit
from cpsim.experiment.procedure import Measurement
from cpsim.experiment.span import Span
from cpsim.results.schema import (
    Devices,
    Group,
    Guest,
    Ksm,
    Priming,
    Requests,
    Run,
    Service,
    WholeRun,
)
from cpsim.types import EngineName


def describe_run(
    experiment: Experiment, engine: EngineName, versions: dict[str, str], run: Measurement
) -> Run:
    """The verdict is still to come."""
    groups, dilation = experiment.server_groups(), experiment.run.dilation
    span, monitor, guests = run.measured, run.monitor, _guests(experiment, run)
    start, end, counts, decisions = span.start, span.end, span.counts, monitor.decisions()
    del counts["diag10_pages"], counts["smsgs_received"]  # These are given for the whole run.
    paging_volume_s = span.seconds * end["devices"]["paging_volumes"]
    user_volume_s = span.seconds * end["devices"]["user_volumes"]
    # What the guests cost in storage and xstor. A frame that they share counts once.
    guests_mib = experiment.system.storage / MIB - _mib(end["storage"]["cp_frames"])
    used_mib = [
        guests_mib - tick.free_mib + tick.xstor_mib - tick.mdc_mib
        for tick in monitor.series
        if tick.phase == "measure"
    ]
    sizes = experiment.storage_by_user() | experiment.client_storage(engine)
    entries = [guest for decision in decisions for guest in decision.guests]
    dead, offered_per_s = end["stolen_dead"], offered_rate(experiment)
    return Run(
        **dict(_service(experiment, run, groups, experiment.run.mode.name)) | counts,
        engine=engine,
        accelerator=experiment.system.accelerator if engine == "live" else None,
        servers=len(guests),
        overcommit=round(sum(sizes.values()) / experiment.system.storage, 3),
        # What an undilated run would give on processors that are `dilation` times as fast.
        dilation=dilation,
        equivalent_tx_per_s=round(dilation * span.transactions / span.seconds, 2),
        equivalent_latency_ms=latency.percentiles(span, groups, dilation, over=dilation),
        cpu_ms_per_tx=_ratio(1000 * span.cpu_s, span.transactions, 1),
        cpu_s=round(span.cpu_s, 4),
        cp_cpu_s=round(end["cp_cpu_s"] - start["cp_cpu_s"], 4),
        cpu_cores=round(span.cpu_s / span.seconds, 2),
        processors=end["processors"],
        cpu_utilization=round(min(1.0, span.cpu_s / span.seconds / end["processors"]), 3),
        itr=_ratio(span.transactions * end["processors"], span.cpu_s, 2),
        stolen_dead=None if dead is None else dead - (start["stolen_dead"] or 0),
        mdc_hit_ratio=_ratio(counts["mdc_hits"], counts["mdc_hits"] + counts["mdc_misses"], 4),
        mdc_mib=_mib(cache_pages(end)),
        paging_used_mib=_mib(end["storage"]["paging_used"]),
        paging_busy=_ratio(end["paging_busy_s"] - start["paging_busy_s"], paging_volume_s, 3),
        user_disk_busy=_ratio(
            end["user_disk_busy_s"] - start["user_disk_busy_s"], user_volume_s, 3
        ),
        diag10_pages=monitor.sample["counters"]["diag10_pages"],
        shrink_messages=sum(guest.action != "hold" and not guest.refused for guest in entries),
        balloon_reversals=sum({guest.userid: guest.reversals for guest in entries}.values()),
        min_guest_mib=min(guest.min_mib for guest in guests),
        guest_memory_mib=round(fmean(used_mib), 1),
        least_guest_memory_mib=round(min(used_mib), 1),
        most_guest_memory_mib=round(max(used_mib), 1),
        stable_memory_mib=_stable_mib(run.census),
        ksm=Ksm.model_validate(end["ksm"]) if experiment.run.mode.ksm else None,
        settled=run.unsettled is None,
        unsettled_reason=run.unsettled,
        settle_seconds=round(run.settle_s, 1),
        failed_guests=run.failed_guests,
        priming=Priming(
            **dict(_requests(run.priming)),
            files_read=run.priming.total_without_latencies.files_read,
            disk_delay=False,
        ),
        whole_run=_whole_run(monitor.whole),
        host=run.host and with_limit(run.host, span, offered_per_s, dilation),
        # Stored baselines have no `overlap`, and must still match.
        device_model=Devices.model_validate(
            {key: value for key, value in end["devices"].items() if (key, value) != ("overlap", 1)}
        ),
        mean_latency_ms={
            group.name: latency.mean_ms(run.measured, group, experiment.run.dilation)
            for group in experiment.server_groups()
        },
        config=_as_it_ran(experiment, run),
        versions=versions,
        problems=[],
        warnings=[],
        groups=[_group(experiment, run, group) for group in groups] if experiment.groups else [],
        guests=guests,
        vmrm_decisions=decisions,
        series=monitor.series,
        page_maps=monitor.maps.describe(),
    )


def _stable_mib(sample: Sample) -> float | None:
    """In storage and xstor. The census cannot tell which of these pages share a frame."""
    if sample["ksm"]["pages_sharing"]:
        return None
    users = sample["users"]
    return _mib(
        sum(u["census"]["stable_resident"] + u["xstor_pages"] for u in users if u["census"])
    )


def _as_it_ran(experiment: Experiment, run: Measurement) -> Experiment:
    """Without passwords. VMRM reads a policy's files by itself, and they may have changed."""
    config = experiment.resolved()
    for decision in run.monitor.decisions() if experiment.vmrm.policy else ():
        config["vmrm"]["policy_sha256"] = decision.policy_sha256 or config["vmrm"]["policy_sha256"]
    return Experiment.model_validate(config)


def _requests(span: Span) -> Requests:
    total = span.total_without_latencies
    return Requests(
        seconds=round(span.seconds, 2),
        transactions=span.transactions,
        errors=total.errors,
        timeouts=total.timeouts,
        bad_bodies=total.bad_bodies,
    )


def _whole_run(span: Span) -> WholeRun:
    """Guests give pages back from the moment that they boot, which is before the span."""
    counters = span.end["counters"]
    return WholeRun(
        **dict(_requests(span)),
        ballooned_pages=counters["ballooned_pages"],
        balloon_frames_freed=counters["balloon_frames_freed"],
        reported_pages=counters["reported_pages"],
        reported_frames_freed=counters["reported_frames_freed"],
    )


def _service(
    experiment: Experiment, run: Measurement, groups: list[ServerGroup], mode: str
) -> Service:
    userids = [userid for group in groups for userid in group.machines]
    span = run.measured.of(userids)
    worked = span.total_without_latencies.bytes
    return Service(
        **dict(_requests(span)),
        mode=mode,
        tx_per_s=span.tx_per_s,
        latency_ms=latency.percentiles(span, groups, experiment.run.dilation, over=1),
        mib_per_s=round(worked / MIB / span.seconds, 2) if worked else None,
        touch_ms_per_mib=service.touch_times(span, run.monitor.whole.of(userids)),
        guest_refaults=service.refaults(span),
        **service.paging(span),
    )


def _group(experiment: Experiment, run: Measurement, group: ServerGroup) -> Group:
    ticks = (tick.groups[group.name] for tick in run.monitor.series if tick.phase == "measure")
    return Group(
        **dict(_service(experiment, run, [group], group.mode.name)),
        name=group.name,
        userids=group.userids,
        workload=group.workload.kind,
        resident_mib=round(fmean(tick.resident_mib for tick in ticks), 1),
    )


def _guests(experiment: Experiment, run: Measurement) -> list[Guest]:
    users, storage = users_by_id(run.measured.end), experiment.storage_by_user()
    counted = users_by_id(run.census)
    return [
        Guest(
            userid=userid,
            transactions=tally.transactions,
            errors=tally.errors,
            bad_bodies=tally.bad_bodies,
            cpu_s=round(run.measured.user_cpu_s[userid], 2),
            min_mib=_mib(storage[userid] // PAGE_BYTES - run.monitor.peak_balloon_pages[userid]),
            resident_mib=_mib(users[userid]["resident_pages"]),
            xstor_mib=_mib(users[userid]["xstor_pages"]),
            dasd_mib=_mib(users[userid]["dasd_pages"]),
            hints=hints_given(counted[userid]),
        )
        for userid, tally in run.measured.tallies.items()
    ]


def _ratio(part: float, whole: float, digits: int) -> float | None:
    return round(part / whole, digits) if whole else None


def _mib(pages: int) -> float:
    return round(pages / PAGES_PER_MIB, 1)
