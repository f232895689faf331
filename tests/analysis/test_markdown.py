"""`cpsim report --markdown`, as a Markdown parser reads it."""

import pytest
from markdown_it import MarkdownIt

from cpsim.results.figures import CATALOGUE
from tests.analysis.made_up import live_pair, run, swept

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def shown(invoke, save):
    """Gives the text of each paragraph and cell, of which none may hold markup."""

    def show(runs, *keys, **fields):
        folder = save("result", *runs, **fields)
        done = invoke("report", folder, "--markdown", *(f"--figure={key}" for key in keys))
        assert done.exit_code == 0, done.stderr
        assert [path.name for path in folder.iterdir()] == ["result.json"]
        parts = [token.children for token in PARSER.parse(done.stdout) if token.type == "inline"]
        assert {child.type for children in parts for child in children} == {"text"}
        return ["".join(child.content for child in children) for children in parts]

    return show


def test_a_comparison_has_a_row_for_each_mode(shown):
    texts = shown(live_pair(none=10, cmma=30), "tx_per_s")
    heading = "Transaction rate, transactions/s"
    assert texts == ["Live figures", "Mode", heading, "none", "10.0", "cmma", "30.0"]


def test_a_sweep_has_its_keys_and_intervals(shown):
    runs = [swept("cmma", 8, rate, "Small", n) for n, rate in ((1, 9), (2, 11))]
    texts = shown(runs)
    assert texts[:3] == ["Modelled figures: Small", "Mode", "servers.count"]
    assert texts[texts.index("cmma") :][:3] == ["cmma", "8", "10.0 ± 12.7"]
    assert "95% confidence" in texts[-1]


def test_live_and_modelled_runs_share_no_table(shown):
    texts = shown([run(engine="live"), run(engine="model")], "errors")
    assert [text for text in texts if "figures" in text] == ["Live figures", "Modelled figures"]


def test_every_figure_can_be_chosen(shown):
    texts = shown([run(mdc_hit_ratio=0.93)], *(figure.key for figure in CATALOGUE))
    assert len(texts) == 1 + 2 * (1 + len(CATALOGUE)) and "93%" in texts


def test_runs_that_cannot_be_trusted_or_were_lost_are_named(shown):
    texts = shown([run(doubts=["it rained"])], aborted=[{"mode": "cmma", "error": "no room"}])
    assert {"none*", "* Untrusted, none: it rained.", "Aborted, cmma: no room."} <= set(texts)


@pytest.mark.parametrize(
    "text",
    [
        r"a|b \| `c` *d* _e_ __f__ ~~g~~ h_i",
        "<script>x</script> &amp; [a](http://b.example) ![c](d) [bold]e[/bold] :smile:",
        "x\n\n# y",
        "long " * 99 + "end",
    ],
)
def test_a_users_text_stays_text(shown, text):
    place = {"case": text, "varied": {"workload.setup": text}}
    texts, plain = shown([run(sweep=place)], "errors", notes=[text]), text.replace("\n", " ")
    assert texts[0] == f"Live figures: {plain}"
    assert texts[4:] == ["none", plain, "0.0", f"Note: {plain}."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--markdown", "--figure=speed"], "no figure 'speed'; choose from equivalent_tx_per_s, "),
        (["--figure=tx_per_s"], "--figure needs --markdown"),
        (["--markdown", "--out=elsewhere"], "takes no --out"),
    ],
)
def test_bad_options_are_refused(invoke, save, options, message):
    done = invoke("report", save("result", run()), *options)
    assert done.exit_code == 2 and message in done.stderr
