"""What a comparison concludes, from runs whose right conclusion can be worked out by hand."""

from cpsim.results import summary, table
from cpsim.results.conclusion import conclusion
from cpsim.results.points import Point
from cpsim.results.result import Result
from tests.analysis.made_up import typed

DISKS = {"delay": True, "paging_volumes": 2, "user_volumes": 4}
DISKS |= {"io_ms": 12.0, "page_ms": 0.1, "block_pages": 8}


def made(mode, rate, **fields):
    """Its 16 clients ask for 25.8 a second at most."""
    return typed(mode, rate, device_model=DISKS, **fields)


def concluded(*runs):
    return conclusion([Point((run,)) for run in runs])


def test_each_loser_is_explained_by_where_its_time_went():
    assert concluded(
        made("none", 4.0, paging_busy=1.0),
        made("cmm1", 10.0, user_disk_busy=0.5, paging_busy=0.1),
        made("cmma", 25.0),
        made("both", 20.0, cpu_ms_per_tx=90.0),
    ) == (
        "cmma won with 25.0 transactions/s, limited by think time (clients thought for 97% of the "
        "time). both served 20% less: a transaction spent 90.0 ms on the processors, against 20.0 "
        "under cmma. cmm1 served 60% less: a transaction spent 200.0 ms on the guests' own disks, "
        "against 0.0 under cmma. none served 84% less: a transaction spent 500.0 ms on CP's paging "
        "volumes, against 0.0 under cmma."
    )


def test_a_tie_names_its_limit_and_the_modes_that_need_least_storage():
    assert concluded(
        made("cmm1", 25.0, stable_memory_mib=300.0),
        made("cmma", 24.9, stable_memory_mib=100.0),
        made("both", 24.8, stable_memory_mib=105.0),
    ) == (
        "cmm1, cmma and both tie at 25.0 transactions/s, limited by think time (clients thought "
        "for 97% of the time). That rate takes the least storage under cmma and both: the guests "
        "hold 100 MiB that CP cannot discard, against 300 under cmm1."
    )


def test_a_lead_within_the_chance_of_counting_is_a_tie():
    assert concluded(made("none", 3.2), made("cmm1", 4.0)) == (
        "Chance could explain the gap between cmm1 and none, at 3.2 to 4.0 transactions/s."
    )
    assert "cmm1 won " in concluded(made("none", 3.2, seconds=600), made("cmm1", 4.0, seconds=600))


def test_a_loss_that_no_figure_explains_is_not_given_a_reason():
    assert "took no more of the disks" in concluded(made("cmm1", 10.0), made("cmma", 20.0))
    assert "cmm1 served nothing." in concluded(made("cmm1", 0.0), made("cmma", 20.0))
    untimed = typed("cmm1", 10.0, cpu_ms_per_tx=90.0)
    assert concluded(untimed, typed("cmma", 20.0)).endswith("cmm1 served 50% less.")
    assert concluded(made("cmm1", 0.0), made("cmma", 0.0)).startswith("None, since no mode served")


def test_untrusted_runs_decide_nothing():
    unsettled = made("both", 25.0, settled=False)
    text = concluded(made("cmm1", 10.0), made("cmma", 20.0), unsettled)
    assert text.startswith("cmma won")
    assert text.endswith("This leaves out both, for want of trusted figures.")
    assert concluded(made("cmm1", 10.0), unsettled).startswith("None, since")


def test_a_comparison_ends_with_its_conclusion_and_a_single_run_has_none():
    runs = [made("cmm1", 10.0), made("cmma", 20.0)]
    assert table.render(Result(runs=runs)).split("\n\n")[-1].startswith("Conclusion: cmma won")
    assert "Conclusion" not in table.render(Result(runs=runs[:1]))
    aborted = Result(runs=runs, aborted=[{"mode": "both", "error": "it broke"}])
    assert "This leaves out both," in " ".join(table.render(aborted).split())


def test_a_sweep_over_two_keys_has_a_map_of_the_winners():
    rates = {("1G", "1"): (10, 20), ("1G", "2"): (15, 10), ("2G", "1"): (25, 25)}
    runs = [
        made(mode, float(rate), sweep={"varied": {"system.storage": size, "servers.cpus": cpus}})
        for (size, cpus), pair in rates.items()
        for mode, rate in zip(("cmm1", "cmma"), pair, strict=True)
    ]
    lines = [line.split() for line in summary.render(Result(runs=runs)).splitlines()]
    assert ["1G", "cmma", "+100%", "cmm1", "+50%"] in lines
    assert ["2G", "tie", "-"] in lines
