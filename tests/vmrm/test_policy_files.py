"""`cpsim policy eval`, and policies and ksmtuned.conf as experiments name them."""

import json

import pytest
from click.testing import CliRunner

from cpbase.errors import FileError, InputError
from cpsim.cli import cli
from cpsim.config.describe import describe
from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from vmrm.ksm.conf import KsmtunedConf, load_conf
from vmrm.mom.reader import SHIPPED, read_program

GIB_8 = 8 << 20


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def run_eval(write):
    def run_eval(policies, sample):
        path = write("sample.json", sample if isinstance(sample, str) else json.dumps(sample))
        arguments = ["policy", "eval", *map(str, policies), "--sample", str(path), "--json"]
        return CliRunner().invoke(cli, arguments)

    return run_eval


@pytest.mark.parametrize(
    ("free", "size", "unused", "target"),
    [
        (0.10, 1_000_000, 400_000, 950_000),
        (0.10, 1_000_000, 120_000, 980_000),
        (0.10, 1_000_000, 50_000, None),
        (0.02, 1_000_000, 0, 970_000),
        (0.02, 1_000_000, None, None),
        (0.50, 600_000, 0, 720_000),
        (0.50, 600_000, 300_000, 630_000),
        (0.50, 999_000, 300_000, None),
    ],
)
def test_the_shipped_balloon_rule_gives_moms_targets(run_eval, free, size, unused, target):
    guest = {"name": "a", "remark": "web", "balloon_cur": size, "mem_unused": unused}
    sample = {
        "host": {"mem_available": 10_000_000, "mem_free": free * 10_000_000},
        "guests": [guest | {"balloon_min": 0, "balloon_max": 1_000_000}],
    }
    answer = json.loads(run_eval([SHIPPED / "10-balloon.policy"], sample).stdout)
    assert answer == {"host": {}, "guests": {"a": {"balloon_target": target} if target else {}}}


@pytest.mark.parametrize(
    ("free", "shareable", "before", "after"),
    [(0.5, 0.5, 100, None), (0.5, 0.9, 100, 64), (0.1, 0.5, 100, 400), (0.1, 0.5, 1200, 1250)],
)
def test_the_shipped_ksm_rule_gives_moms_controls(run_eval, free, shareable, before, after):
    host = {"mem_available": GIB_8, "mem_free": free * GIB_8, "ksm_shareable": shareable * GIB_8}
    answer = json.loads(run_eval([], {"host": host | {"ksm_pages_to_scan": before}}).stdout)
    running = {"ksm_run": 1, "ksm_pages_to_scan": after, "ksm_sleep_millisecs": 20}
    assert answer["host"] == (running if after else {"ksm_run": 0})


def test_a_directory_is_joined_in_name_order(write, run_eval):
    write("d/10-a-b.policy", '(Host.Control "ksm_run" n)')
    write("d/10-a.policy", "(defvar n 2)\r\n", "utf-16")
    write("d/05-nothing.policy", "# only a comment")
    folder = write("d/README", "; not a policy").parent
    assert json.loads(run_eval([folder], {"host": {}}).stdout)["host"] == {"ksm_run": 2}


@pytest.mark.parametrize(
    ("policy", "sample", "message"),
    [
        ("0\n# comment\n(nothing)", '{"host": {}}', "p.policy:3: there is no function nothing"),
        ("# comment", '{"host": {}}', "the policy is empty"),
        ("0", '{"host":\n {,}}', "sample.json:2: this is not JSON"),
        ("0", '{"host": {"mem_free": "1G"}}', "write a number"),
        ("0", '{"host": {"mem_free": NaN}}', "write a number"),
        ("0", '{"guests": [{"name": "a"}, {"name": "a"}]}', "two guests are named a"),
        ("0", '{"guests": [{}]}', 'needs a "name"'),
        ("0", "[]", "a sample has the form"),
    ],
)
def test_bad_input_is_named(write, run_eval, policy, sample, message):
    done = run_eval([write("p.policy", policy)], sample)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_config_show_outlines_a_policy(write):
    text = '(defvar n 2)\n(def f (g) (g.Control "vcpu_quota" (let ((a 1)) (mx a))))\n'
    shown = describe(write("mine", text + '(Host.Control "ksm_run" n)'))
    assert (shown["kind"], shown["constants"], shown["functions"]) == ("policy", {"n": 2}, ["f"])
    assert (shown["controls"], shown["no_effect"]) == (["ksm_run"], ["vcpu_quota"])
    assert shown["warnings"] == ["mine:2: there is no function mx"]


def test_an_experiment_records_the_digest_of_the_policy_beside_it(write):
    policy = write("p.policy", "0\n")
    experiment = load_experiment(write("e.toml", '[vmrm]\npolicy = "p.policy"'))
    assert experiment.vmrm.policy_paths == (policy,)
    assert experiment.vmrm.policy_sha256 == read_program([write("q", "0\r\n", "utf-8-sig")]).sha256
    policy.unlink()
    assert Experiment.model_validate(experiment.resolved()).vmrm == experiment.vmrm


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[vmrm]\npolicy = ["bad"]', r"e.toml:2: vmrm.policy: .*bad:1: this \( is never closed"),
        ('[ksm]\nconf = "bad"', r"e.toml:2: ksm.conf: .*bad:1: .* is not an assignment"),
        ('[ksm]\nconf = "bad"\nsleep = "1ms"', "ksm.sleep: this fixes the controls"),
    ],
)
def test_an_experiment_with_a_bad_file_is_refused(write, text, message):
    write("bad", "(")
    with pytest.raises(InputError, match=message):
        load_experiment(write("e.toml", text))


def test_ksmtuned_conf_is_read_as_the_shell_would_and_nothing_runs(write, tmp_path):
    path = write(
        "tuning",
        f"# Grüße, `touch {tmp_path}/ran`\n# KSM_NPAGES_MIN=1\nKSM_NPAGES_BOOST=0\n"
        "export KSM_NPAGES_DECAY='-5' # slowly\n  KSM_THRES_COEF=10; KSM_THRES_COEF=\"35\"\n"
        "KSM_MONITOR_INTERVAL=2m KSM_SLEEP_MSEC=\n"
        f"LOGFILE=$(touch {tmp_path}/ran)\nKSM_NPAGE_MAX=9",
    )
    changed = {"KSM_NPAGES_BOOST": 0, "KSM_NPAGES_DECAY": -5, "KSM_THRES_COEF": 35}
    shown = describe(path)
    assert shown["settings"] == KsmtunedConf().values() | changed | {"KSM_MONITOR_INTERVAL": 120}
    assert shown["no_effect"] == ["LOGFILE", "KSM_NPAGE_MAX"]
    assert "did you mean KSM_NPAGES_MAX?" in shown["warnings"][0]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("KSM_THRES_COEF=$((2 * 10))", "write the number itself"),
        ("KSM_THRES_COEF=20%", "write a whole number"),
        ("KSM_THRES_COEF = 20", "no blank beside the ="),
        ("KSM_NPAGES_MIN=-1", "from 0 to"),
        ("if true; then", "runs no shell"),
    ],
)
def test_what_needs_a_shell_is_refused(write, line, message):
    with pytest.raises(FileError, match=f"ksmtuned.conf:2: .*{message}"):
        load_conf(write("ksmtuned.conf", f"# first\n{line}\n"))
