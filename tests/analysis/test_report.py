"""Reports: what they say, that they stand alone, and that names stay text."""

import csv
import re
import resource
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from cpsim.report.layout import Layout
from cpsim.report.prose import sentences
from cpsim.report.story import story_of
from cpsim.results.limits import limit_of
from cpsim.results.points import points_of
from cpsim.results.schema import Run
from tests.analysis.made_up import run, series, swept
from tests.support import REPOSITORY

NAME = '=1+1 <script>"R&D"</script> $\\nonsense{$ 日本'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if re.search("href|src", name)]

    def handle_data(self, data):
        self.text += data


def texts_of(svg):
    return [element.text for element in ElementTree.parse(svg).iterfind(".//{*}text")]


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


# 16 clients that think for 0.62 s can make at most 25.8 requests a second.
@pytest.mark.parametrize(
    ("fields", "limiting"),
    [
        ({"rate": 25, "host": {"cpu_busy": 1.0}}, "think time"),
        ({"paging_busy": 0.99, "host": {"cpu_busy": 1.0}}, "the paging volumes"),
        ({"user_disk_busy": 0.9}, "the minidisk volumes"),
        ({"host": {"cpu_busy": 0.95}}, "the host's processors"),
        ({"engine": "model", "cpu_utilization": 0.93}, "the processors"),
        ({"servers": 1, "rate": 1, "cpu_cores": 0.98}, "the servers' own CPUs"),
        ({"paging_busy": 0.5}, "response time"),
    ],
)
def test_the_limiting_resource(fields, limiting):
    (point,) = points_of([Run.model_validate(run(**fields))])
    assert limit_of(point).resource == limiting


def test_the_sentence_follows_the_limit_along_the_axis():
    runs = [
        swept("none", 32, 20, paging_busy=0.99, dasd_in=200_000),
        swept("none", 8, 25),
        swept("none", 16, 50),
    ]
    assert sentences(Layout.of(points_of(map(Run.model_validate, runs)))) == {
        "none": "reached 50.0 transactions/s at 16 servers, against 20.0 at 32 servers. It was "
        "limited by think time at 8 to 16 servers (at 16, clients thought for 97% of the time), "
        "and by the paging volumes at 32 servers (99% busy with 10,000 pages/s)."
    }


def told(*runs, missing=()):
    story = story_of(Layout.of(points_of(map(Run.model_validate, runs))), missing)
    return story.headline, " ".join(text for _, texts in story.parts for text in texts)


def crossed(*rates):
    places = ("none", 8), ("cmma", 8), ("none", 9), ("cmma", 9)
    return [swept(*place, rate) for place, rate in zip(places, rates, strict=True)]


DISKS = {"delay": True, "paging_volumes": 2, "user_volumes": 2, "io_ms": 12, "page_ms": 0.1}
TIMED = {"device_model": DISKS | {"block_pages": 8}}


def test_the_conclusion_says_who_won_by_how_much_and_why():
    headline, text = told(
        run("none", 5, paging_busy=1.0, dasd_in=20_000, **TIMED),
        run("cmma", 25, stolen_volatile=90, stolen_stable=10, **TIMED),
        missing=["cmm1"],
    )
    assert headline == "“cmma” served 5.0 times as many requests as “none”"
    assert "“none” (no cooperation)" in text and "“none” served 5.0, which is 80% less" in text
    # Two volumes that are always busy, for five requests a second.
    assert "CP moved 1,000 pages a second" in text and "400.0 ms of those disks' time" in text
    assert "could discard 90%" in text and "12 ms an I/O" in text and "leaves out cmm1" in text


@pytest.mark.parametrize(
    ("runs", "headline"),
    [
        ([run("none", 20), run("cmma", 25)], "“cmma” served 25% more requests than “none”"),
        ([run("none", 25), run("cmma", 24.9)], "“none” and “cmma” served about equally many"),
        ([run("none", 0), run("cmma", 25)], "“cmma” served requests, unlike “none”"),
        ([run("none", 10), run("cmma", 25, trusted=False)], "These runs support no conclusion"),
        ([run("none", 0)], "These runs support no conclusion"),
        ([run("cmma", 25)], "“cmma” served 25.0 requests a second"),
        (
            [swept("none", 8, 25), swept("none", 32, 10)],
            "“none with 8 servers” served 2.5 times as many requests as “none with 32 servers”",
        ),
        (
            crossed(25, 25, 5, 20),
            "“cmma” served 4.0 times as many requests as “none” at 9 servers",
        ),
        (
            crossed(25, 9, 5, 20),
            "Which mode is fastest depends on servers.count",
        ),
    ],
)
def test_the_headline_follows_the_figures(runs, headline):
    assert told(*runs)[0].startswith(headline)


def test_names_stay_text(invoke, save):
    runs = [
        swept("none", servers, rate, NAME, repeat, series=series(rate), warnings=[f"{NAME}\x1b"])
        | {"mode": f"_{NAME}"}
        for servers in (8, 16)
        for repeat, rate in enumerate((9, 10, 11), start=1)
    ]
    directory = save("result", *runs, aborted=[{"mode": NAME, "error": NAME}])
    (directory / "chart-2-itr.svg").write_text("<text>ITR (live)</text>")
    assert invoke("report", directory).exit_code == 0

    page = Page(directory / "report.html")
    assert "script" not in page.tags and f"{NAME} was aborted: {NAME}" in page.text
    assert "10.0 ± 2.5" in page.text
    assert {NAME, f"_{NAME}"} <= set(texts_of(directory / "chart-1-tx_per_s.svg"))
    for name in ("summary.csv", "runs.csv", "series.csv"):
        assert {row["case"] for row in rows_of(directory / name)} == {f"'{NAME}"}
    assert not (directory / "chart-2-itr.svg").exists()


def test_runs_without_a_transaction_can_be_drawn(invoke, save):
    nothing = {"latency_ms": dict.fromkeys(["p50", "p95", "p99"]), "itr": None}
    directory = save("result", run(rate=0, problems=["no request succeeded"], **nothing))
    assert invoke("report", directory).exit_code == 0
    assert "Failed, none: no request succeeded" in Page(directory / "report.html").text
    assert "ITR (live)" in texts_of(directory / "chart-1-itr.svg")


def test_a_limit_on_addresses_costs_only_the_charts(cpsim, save):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))

    directory = save("result", run("none", 10), run("cmma", 25))
    assert cpsim("report", directory, preexec_fn=limit).returncode == 0
    text = Page(directory / "report.html").text
    assert "2.5 times as many" in text and "while ulimit -v allows" in text


def test_compare_writes_a_report_that_stands_alone(invoke, tmp_path):
    experiment = REPOSITORY / "configs/regress.toml"
    done = invoke("compare", experiment, "--engine=model", "--modes=none,cmm1", "--out", tmp_path)
    assert done.exit_code == 0, done.stderr
    page, charts = Page(tmp_path / "report.html"), sorted(tmp_path.glob("*.svg"))
    assert all(link.startswith("#") for link in page.links)
    assert not re.search(r"url\((?!#)|@import", (tmp_path / "report.html").read_text())
    assert page.tags.count("svg") == len(charts)
    assert {chart.stem.removeprefix("chart-1-") for chart in charts} == {
        *("tx_per_s", "processor_percent", "itr", "paging_used_mib"),
        *("latency_p50_ms", "latency_p99_ms", "guest_memory_mib", "dasd_per_s"),
        *("cpu_ms_per_tx", "paging_ms_per_tx", "minidisk_ms_per_tx"),
        *("costs", "ballooned_mib", "balloon_freed_mib", "frames-1", "frames-2", "vmrm-2"),
    }
    assert all(any(text.endswith("(modelled)") for text in texts_of(svg)) for svg in charts)
    assert "told to shrink" in texts_of(tmp_path / "chart-1-vmrm-2.svg")
    assert rows_of(tmp_path / "summary.csv")[0]["limited_by"] == "the paging volumes"
    assert page.tags.count("figcaption") == len(charts)
    html = (tmp_path / "report.html").read_text()
    assert all(
        re.fullmatch(r"[A-Z].{20,}\.", each) for each in re.findall("<figcaption>(.*?)</", html)
    )
    order = "“cmm1” served", "What was compared", "balloons shrank", "Transaction rate ("
    order += "What limits this claim", "What one request costs", "Watch the pages", "ITR ("
    places = [page.text.index(words) for words in order]
    assert places == sorted(places)
