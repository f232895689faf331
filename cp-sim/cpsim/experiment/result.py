"""One run's entry in result.json. docs/results.md describes the fields."""

from cpsim.config.demand import offered_rate
from cpsim.config.experiment import Experiment
from cpsim.config.units import MIB
from cpsim.experiment.fields import latency, mechanisms, workloads
from cpsim.experiment.fields.host_limit import with_limit
from cpsim.experiment.procedure import Measurement
from cpsim.experiment.span import Span
from cpsim.types import Json
from vmrm.sample import PAGE_BYTES, PAGES_PER_MIB, users_by_id


def describe_run(
    experiment: Experiment, engine: str, versions: dict[str, str], run: Measurement
) -> Json:
    groups, dilation = experiment.server_groups(), experiment.run.dilation
    defined = sum(len(group.userids) * group.storage for group in groups)
    guests = _guests(experiment, run)
    return {
        "mode": experiment.run.mode.name,
        "engine": engine,
        "servers": len(experiment.userids),
        "overcommit": round(defined / experiment.system.storage, 3),
        **_service(run.measured),
        "latency_ms": latency.percentiles(run.measured, groups, dilation, over=1),
        # What an undilated run would give on processors that are `dilation` times as fast.
        "dilation": dilation,
        "equivalent_tx_per_s": round(
            dilation * run.measured.transactions / run.measured.seconds, 2
        ),
        "equivalent_latency_ms": latency.percentiles(run.measured, groups, dilation, over=dilation),
        **workloads.work(run.measured, run.monitor.whole),
        **workloads.memory(run.monitor.series, experiment.system.storage / MIB),
        **_paging(run.measured),
        **mechanisms.measured(experiment, run.measured),
        **_cooperation(run),
        "min_guest_mib": min(guest["min_mib"] for guest in guests),
        "settled": run.unsettled is None,
        "unsettled_reason": run.unsettled,
        "settle_seconds": round(run.settle_s, 1),
        "failed_guests": run.failed_guests,
        "priming": _priming(run.priming),
        "whole_run": _whole_run(run.monitor.whole),
        "host": _host(experiment, run),
        "device_model": run.measured.end["devices"],
        "config": _config(experiment, run),
        "versions": versions,
        "groups": _groups(experiment, run),
        "guests": guests,
        "vmrm_decisions": run.monitor.decisions(),
        "series": run.monitor.series,
        "page_maps": run.monitor.maps.describe(),
    }


def _config(experiment: Experiment, run: Measurement) -> Json:
    """VMRM reads a policy's files by itself, and they may have changed since we did."""
    config = experiment.resolved()
    for decision in run.monitor.decisions() if experiment.vmrm.policy else ():
        config["vmrm"]["policy_sha256"] = (
            decision["policy_sha256"] or config["vmrm"]["policy_sha256"]
        )
    return config


def _ratio(part: float, whole: float, digits: int) -> float | None:
    return round(part / whole, digits) if whole else None


def _requests(span: Span) -> Json:
    return {
        "seconds": round(span.seconds, 2),
        "transactions": span.transactions,
        "errors": span.errors,
        "timeouts": sum(tally.timeouts for tally in span.tallies.values()),
        "bad_bodies": span.bad_bodies,
    }


def _whole_run(span: Span) -> Json:
    """Guests give pages back from the moment that they boot, which is before the span."""
    counters = span.end["counters"]
    return {
        **_requests(span),
        "ballooned_pages": counters["ballooned_pages"],
        "balloon_frames_freed": counters["balloon_frames_freed"],
        "reported_pages": counters["reported_pages"],
        "reported_frames_freed": counters["reported_frames_freed"],
    }


def _priming(span: Span) -> Json:
    return {**_requests(span), "files_read": span.files_read, "disk_delay": False}


def _host(experiment: Experiment, run: Measurement) -> Json | None:
    offered_per_s, dilation = offered_rate(experiment), experiment.run.dilation
    return run.host and with_limit(run.host, run.measured, offered_per_s, dilation)


def _service(span: Span) -> Json:
    processors = span.end["processors"]
    return {
        **_requests(span),
        "tx_per_s": round(span.transactions / span.seconds, 2),
        "cpu_ms_per_tx": _ratio(1000 * span.cpu_s, span.transactions, 1),
        "cpu_cores": round(span.cpu_s / span.seconds, 2),
        "processors": processors,
        "cpu_utilization": round(min(1.0, span.cpu_s / span.seconds / processors), 3),
        "itr": _ratio(span.transactions * processors, span.cpu_s, 2),
    }


def _paging(span: Span) -> Json:
    start, end, counts = span.start, span.end, span.counts
    del counts["diag10_pages"], counts["smsgs_received"]  # These are given for the whole run.
    dead = end["stolen_dead"]
    paging_volume_s = span.seconds * end["devices"]["paging_volumes"]
    user_volume_s = span.seconds * end["devices"]["user_volumes"]
    return {
        **counts,
        "stolen_dead": None if dead is None else dead - (start["stolen_dead"] or 0),
        "mdc_hit_ratio": _ratio(counts["mdc_hits"], counts["mdc_hits"] + counts["mdc_misses"], 4),
        "mdc_mib": _mib(end["mdc"]["storage_pages"] + end["mdc"]["xstor_pages"]),
        "paging_used_mib": _mib(end["storage"]["paging_used"]),
        "paging_busy": _ratio(end["paging_busy_s"] - start["paging_busy_s"], paging_volume_s, 3),
        "user_disk_busy": _ratio(
            end["user_disk_busy_s"] - start["user_disk_busy_s"], user_volume_s, 3
        ),
    }


def _cooperation(run: Measurement) -> Json:
    counters, decisions = run.monitor.sample["counters"], run.monitor.decisions()
    last_entries = {guest["userid"]: guest for each in decisions for guest in each["guests"]}
    return {
        "diag10_pages": counters["diag10_pages"],
        "shrink_messages": sum(
            guest["action"] != "hold" and not guest["refused"]
            for decision in decisions
            for guest in decision["guests"]
        ),
        "balloon_reversals": sum(guest["reversals"] for guest in last_entries.values()),
    }


def _groups(experiment: Experiment, run: Measurement) -> list[Json]:
    entries = []
    for group in experiment.server_groups() if experiment.groups else ():
        span = run.measured.of(group.userids)
        entries.append(
            {
                "name": group.name,
                "userids": group.userids,
                "mode": group.mode.name,
                "workload": group.workload.kind,
                **_requests(span),
                "tx_per_s": round(span.transactions / span.seconds, 2),
                "latency_ms": latency.percentiles(span, [group], experiment.run.dilation, over=1),
                **workloads.work(span, run.monitor.whole.of(group.userids)),
                **workloads.paging(span),
                "guest_refaults": mechanisms.refaults(span),
                "resident_mib": workloads.mean_resident_mib(run.monitor.series, group.name),
            }
        )
    return entries


def _guests(experiment: Experiment, run: Measurement) -> list[Json]:
    users = users_by_id(run.measured.end)
    groups = experiment.server_groups()
    defined_pages = {userid: g.storage // PAGE_BYTES for g in groups for userid in g.userids}
    return [
        {
            "userid": userid,
            "transactions": tally.transactions,
            "errors": tally.errors,
            "bad_bodies": tally.bad_bodies,
            "cpu_s": round(run.measured.user_cpu_s[userid], 2),
            "min_mib": _mib(defined_pages[userid] - run.monitor.peak_balloon_pages[userid]),
            "resident_mib": _mib(users[userid]["resident_pages"]),
            "xstor_mib": _mib(users[userid]["xstor_pages"]),
            "dasd_mib": _mib(users[userid]["dasd_pages"]),
        }
        for userid, tally in run.measured.tallies.items()
    ]


def _mib(pages: int) -> float:
    return round(pages / PAGES_PER_MIB, 1)
