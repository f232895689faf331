"""Reports: what they say, that they stand alone, and that names stay text."""

import csv
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from cpsim.report.layout import Layout
from cpsim.report.prose import sentences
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
    ("fields", "resource"),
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
def test_the_limiting_resource(fields, resource):
    (point,) = points_of([Run.model_validate(run(**fields))])
    assert limit_of(point).resource == resource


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
        *("ballooned_mib", "balloon_freed_mib", "frames-1", "frames-2", "vmrm-2"),
    }
    assert all(any(text.endswith("(modelled)") for text in texts_of(svg)) for svg in charts)
    assert "told to shrink" in texts_of(tmp_path / "chart-1-vmrm-2.svg")
    assert rows_of(tmp_path / "summary.csv")[0]["limited_by"] == "the paging volumes"
