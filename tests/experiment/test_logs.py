"""Importing experiment logs in their dialects."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import loopledger
from loopledger.ledger.events import Event
from loopledger.projections.layouts import experiment as layout
from loopledger.reducers.experiment.cells import Numbers
from loopledger.reducers.experiment.view import view
from loopledger.reducers.history import History
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.sources import Packet, SourceFile
from tests.support import FIXTURES, jsonl, write_tree

LOG = (
    "commit\tval_loss\tmemory_gb\tstatus\tdescription\n"
    "a1\t2.5\t4.0\tkeep\tbaseline\n"
    "b2\t2.25\t4.0\tkeep\twider, with care\n"
    "c3\t0.000000\t0.0\tcrash\ttoo wide\n"
    "d4\t2.125\t4.1\tdiscard\tbreaks the export\n"
)
READ = {"rows": 4, "direction": "minimize", "baseline": 2.5, "best": 2.25, "kept": 2, "crashed": 1}


@pytest.fixture
def load(ledger, tmp_path):
    def load(text, name="results.tsv", **settings):
        write_tree(tmp_path, {name: text})
        report = loopledger.import_paths(ledger, tmp_path / name, settings=settings)
        assert not report["errors"]
        return loopledger.read(ledger, name).status()

    return load


def has(status, **expected):
    assert {key: status[key] for key in expected} == expected


def levels(ledger):
    return {(entry["code"], entry["level"]) for entry in loopledger.audit(ledger)}


def table(header, *rows):
    return "".join("\t".join(line.split()) + "\n" for line in (header, *rows))


def as_csv(text, **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(line.split("\t") for line in text.splitlines())
    return out.getvalue()


SPELLINGS = {
    "clean": LOG,
    "windows": "\ufeff" + LOG.replace("\n", "\r\n"),
    "no final newline": LOG.rstrip(),
    "upper case": LOG.upper(),
    "blank lines": LOG.replace("\n", "\n\n\t\t\t\t\n"),
    "title and comment": "Runs of May\n# one GPU\n" + LOG + "# e5\t1.0\t4.0\tkeep\tignored\n",
    "commented header": "# " + LOG,
    "repeated header": LOG.replace("c3", LOG.splitlines()[0] + "\nc3"),
    "escaped tabs": LOG.replace("\t", "\\t"),
    "one escaped row": LOG.replace("b2\t2.25\t4.0\tkeep\t", "b2\\t2.25\\t4.0\\tkeep\\t"),
    "one row with spaces": LOG.replace("b2\t2.25\t4.0\tkeep\t", "b2 2.25 4.0 keep "),
    "a cell left out": LOG.replace("2.25\t4.0", "2.25"),
    "a cell added": LOG.replace("2.25\t4.0", "2.25\t4.0\t17"),
    "stray quote": LOG.replace("wider", '"wider'),
    "spilled description": LOG.replace(
        "too wide", "too wide\nTraceback, line 3\nkeep this in mind"
    ),
    "prose after": LOG + "\nBest so far: 2.25, keep going\n- status: done\n",
    "full width": LOG.replace("2.25", "２．２５").replace("keep", "ｋｅｅｐ"),
    "units and totals": LOG.replace("a1", "\tnats\tGB\t\t\na1") + "Total\t6.875\t12.1\t\t\n",
    "settings first": table(
        "exp n_heads memory_gb delta val_loss state",
        *("1 4 4 0 2.5 keep", "2 8 5 1 2.25 keep", "3 9 0 0 0 crash", "4 8 6 1 2.3 discard"),
    ),
    "csv": as_csv(LOG),
    "quoted": as_csv(LOG, delimiter="\t", quoting=csv.QUOTE_ALL),
    "unquoted commas": LOG.replace("\t", ","),
    "decimal commas": as_csv(LOG.replace(".", ","), delimiter=";"),
    "aligned": LOG.replace("\t", "   "),
    "reordered": table(
        "verdict seed notes val_loss",
        "keep 1 a 2.5",
        "kept 2 b 2.25",
        "crash 3 c 0",
        "REVERT 4 d 2",
    ),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_reads_alike(load, text):
    has(load(text), **READ)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["+0.19", "68.6%", "3.5e-05", "−2", ".5"], [0.19, 68.6, 3.5e-05, -2, 0.5]),
        (["12.5 ms", "1.2s", "900us", "7 ms (noisy)"], [12.5, 1200, 0.9, 7]),
        (["2min 5s", "1m59.5s", "58s", "1h 1min"], [125, 119.5, 58, 3660]),
        (["1,234.5", "2,000", "1 500"], [1234.5, 2000, 1500]),
        (["0,25", "1,234", "1.000,5"], [0.25, 1.234, 1000.5]),
        (["", "--", "N/A", "nan", "3b96dc1", "2026-05-02", "1.2.3", "1e999"], [None] * 8),
    ],
)
def test_numbers(cells, values):
    assert list(map(Numbers(cells).read, cells)) == values


def test_doubtful_numbers_are_named(load, ledger):
    has(load(table("run ms status", "1 1,234 keep", "2 fast keep")), best=1234)
    assert {("value_ambiguous", "warning"), ("value_unreadable", "warning")} <= levels(ledger)


def test_zero_and_negatives_are_values_unless_placeholders(load):
    rows = ("1 0 crash", "2 3 keep", "3 0 keep", "4 -999 keep", "5 -2 keep", "6 -7 discard")
    has(load(table("run errors status", *rows)), baseline=3, best=-2, best_seen=-7)


def test_an_unknown_status_is_never_a_keep(load, ledger):
    rows = ("1 9 baseline", "2 1 WIP", "3 2 ref", "4 3 keep?", "5 4 keep->reverted", "6 8 BEST")
    has(load(table("run ms status", *rows)), rows=6, kept=1, best=8)
    assert ("status_unknown", "note") in levels(ledger)


def test_status_columns(load):
    has(load(table("run result kept", "1 5 yes", "2 7 yes", "3 6 no")), metric="result", best=7)
    has(load(table("iteration f1 notes", "1 .5 a", "2 .7 b"), "b.tsv"), best=None, best_seen=0.7)


def test_a_second_table_keeps_its_rows_out_of_the_first_metric(load, ledger):
    status = load(LOG + "\nrun,accuracy,status,notes\n1,0.5,keep,other task\n")
    has(status, rows=5, metric="val_loss", best=2.25)
    assert ("table_changed", "warning") in levels(ledger)


@pytest.mark.parametrize(
    ("name", "rows", "direction"),
    [
        ("tok_s", ["5 keep"], "maximize"),
        ("buildTime", ["5 keep"], "minimize"),
        ("error_rate", ["5 keep", "6 keep"], "minimize"),
        ("score", ["5 keep"], "maximize"),
        ("score", ["5 keep", "4 keep", "6 discard"], "minimize"),
        ("loss", ["1 keep", "2 keep", "3 keep", "4 keep"], "maximize"),
        ("x", ["5 keep", "4 discard"], "maximize"),
        ("x", ["5 keep"], None),
    ],
)
def test_direction_is_inferred_and_explained(load, name, rows, direction):
    status = load(table(f"commit {name} status", *(f"a {row}" for row in rows)))
    assert status["direction"] == direction
    assert status["direction_known"]["basis"] == ("inferred" if direction else "unknown")
    assert status["direction_known"]["reason"]


def test_settings_settle_it(load, ledger):
    assert load(LOG)["metric_known"]["basis"] == "inferred"
    status = load(LOG, metric="Memory GB", direction="maximize")
    has(status, metric="memory_gb", direction="maximize", best=4.0)
    assert status["direction_known"]["basis"] == "setting"
    status = load(LOG, metric="speed")
    has(status, metric=None, best=None)
    assert "speed names no column" in status["metric_known"]["reason"]
    assert ("metric_missing", "critical") in levels(ledger)


def test_json_lines(load, ledger):
    text = jsonl(
        {"type": "config", "metricName": "hits", "bestDirection": "higher"},
        {"run": 1, "metric": 900, "status": "keep"},
        {"type": "hook", "stage": "after", "exit_code": 0},
        {"type": "config", "metric_name": "ms", "direction": "lower"},
        {"type": "result", "metric": 0, "status": "checks_failed", "segment": 0},
        *(
            {"run": 1, "metric": value, "metrics": {"mb": 1000 - value}, "status": status}
            for value, status in [(200, "keep"), (204, "discard"), (190, "keep"), (194, "discard")]
        ),
    )
    status = load(text + '{"run": 9, "met\n', "autoresearch.jsonl")
    has(status, rows=6, metric="ms", baseline=200, best=190, kept=3, noise_floor=None)
    assert [segment["best"] for segment in status["segments"]] == [900, 190]
    assert ("malformed_line", "warning") in levels(ledger)
    has(load(text, "other.jsonl", metric="mb"), metric="mb", best=800)


def test_a_walk_takes_only_logs(ledger, tmp_path):
    others = {
        "index.tsv": table("packet mode files", "a review 3"),
        "orders.csv": "id,total,status,description\n1,9.5,rejected,card\n2,3,failed,bank\n",
        "events.jsonl": jsonl({"type": "iteration", "run": 1, "status": "complete", "ratio": 1}),
        "metrics.jsonl": jsonl({"metric": "cpu", "value": 3, "status": "ok"}),
        "notes.txt": LOG,
    }
    write_tree(tmp_path / "in", others | {"any name.csv": as_csv(LOG)})
    report = loopledger.import_paths(ledger, tmp_path / "in")
    assert [(r["run"], r["kind"]) for r in report["runs"]] == [("in/any name.csv", "experiment")]
    assert loopledger.import_paths(ledger, tmp_path / "in/notes.txt")["runs"]


def test_utf16_is_named_and_not_misread(ledger, tmp_path):
    folder = write_tree(tmp_path / "in", {"results.tsv": LOG.encode("utf-16")})
    assert "UTF-8" in loopledger.import_paths(ledger, folder / "results.tsv")["errors"][0]
    loopledger.import_paths(ledger, folder)
    assert ("malformed_line", "critical") in levels(ledger)


def test_fixtures(ledger):
    loopledger.import_paths(ledger, FIXTURES / "experiments")
    found = [run.status() for run in loopledger.runs(ledger)]
    assert [(s["best"], s["next"]["action"]) for s in found] == [
        (431, "continue"),
        (90.4, "pivot"),
        (264.3, "continue"),
    ]
    assert {("keep_not_improved", "warning"), ("pivot_ignored", "note")} <= levels(ledger)


def test_written_results_read_back_and_hold_no_formula(load, ledger, tmp_path):
    load(LOG.replace("too wide", '=HYPERLINK("x")'))
    paths = loopledger.rebuild(ledger, out=tmp_path / "out")
    text = next(path for path in paths if path.name == "results.tsv").read_text()
    assert list(csv.reader(io.StringIO(text), delimiter="\t"))[3][5] == '\'=HYPERLINK("x")'
    has(load(text, "again.tsv"), **READ)


def test_a_full_width_sign_starts_no_formula_either(load, ledger, tmp_path):
    load(LOG.replace("too wide", "\uff1d1+1"))
    paths = loopledger.rebuild(ledger, out=tmp_path / "out")
    assert "\t'\uff1d1+1\t" in next(p for p in paths if p.name == "results.tsv").read_text()


CELLS = st.sampled_from(
    [
        "keep",
        "crash",
        "baseline",
        "0",
        "-999",
        "1e150",
        "1e-320",
        "1,5",
        '"',
        "#",
        "status",
        "²",
        "",
    ]
)
VALUES = CELLS | st.floats() | st.integers() | st.none() | st.just([]) | st.just({"a": 10**400})
KEYS = st.sampled_from(["type", "metric", "metrics", "status", "timestamp", "asi", "metricName"])


@given(
    st.lists(st.lists(CELLS, max_size=7).map("\t".join)).map(lambda rows: LOG + "\n".join(rows))
    | st.lists(st.dictionaries(KEYS, VALUES | st.just("config"))).map(lambda rows: jsonl(*rows))
)
def test_no_content_breaks_the_view(text):
    event = Event("file", b"{}", seq=1, run="r", version=1, recorded_at="", actor="", hash="")
    packet = Packet("r", "r", {"r": SourceFile.unrecorded("r", text.encode())})
    read = view(History("r", Life("imported"), [event], [event], [packet], None))
    assert json.dumps(layout.files(read))
    assert read.segment.best is None or read.segment.best_trial.outcome in ("keep", "baseline")


HEADER, *ROWS = LOG.splitlines(keepends=True)
UNTIDY = {
    "single spaces": LOG.replace("\t", " "),
    "a row above the header": "".join([ROWS[0], HEADER, *ROWS[1:]]),
    "no newline before an append": LOG.replace("baseline\n", "baseline"),
    "literal newlines": HEADER + "".join(ROWS).replace("\n", "\\n"),
    "no header": "".join(ROWS) + "e5\t2.75\t4.0\tdiscard\tnarrower\n",
}


@pytest.mark.parametrize("name", UNTIDY)
def test_no_row_of_an_untidy_table_is_lost(load, name):
    has(load(UNTIDY[name]), **READ | {"rows": 4 + (name == "no header")})


def test_a_missing_header_and_a_row_lost_in_one_are_flagged(load, ledger):
    has(load(LOG.replace("description\n", "description")), metric="column 2", rows=3)
    assert {("header_missing", "warning"), ("malformed_line", "warning")} <= levels(ledger)


@pytest.mark.parametrize(
    ("header", "metric"),
    [
        ("seconds accuracy", "accuracy"),
        ("accuracy seconds", "accuracy"),
        ("train_accuracy val_accuracy", "val_accuracy"),
    ],
)
def test_the_metric_is_the_column_that_the_decisions_follow(load, header, metric):
    rows = [(300, 0.7, "keep"), (310, 0.75, "keep"), (290, 0.71, "discard"), (320, 0.8, "keep")]
    order = "a1 {1} {0} {2}" if header.startswith("accuracy") else "a1 {0} {1} {2}"
    status = load(table(f"commit {header} status", *(order.format(*row) for row in rows)))
    has(status, metric=metric, direction="maximize", best=0.8)


def test_a_keep_of_all_zeros_is_a_value_in_doubt(load, ledger):
    has(load(LOG + "e5\t0.000000\t0.0\tkeep\ttidied, not run\n"), best=0)
    assert ("value_ambiguous", "warning") in levels(ledger)


@pytest.mark.parametrize(
    "config",
    [
        {"type": "config", "metric": "hits", "direction": "minimize"},
        {"type": "config", "primary_metric": {"name": "hits", "direction": "lower"}},
        {"type": "config", "metric_name": "hits", "higher_is_better": False},
        {"metricName": "hits", "bestDirection": "lower"},
    ],
)
def test_config_lines_of_other_ports(load, config):
    runs = [{"run": n, "rss": 3, "hits": n, "status": "keep"} for n in (1, 2)]
    status = load(jsonl(config, *runs), "log.jsonl")
    has(status, rows=2, metric="hits", direction="minimize", best=1)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", ["log.json", "log.jsonl"])
def test_a_json_array_is_a_log(load, name, indent):
    runs = [{"run": n, "metric": 9 - n, "status": "keep"} for n in range(3)]
    text = json.dumps([{"type": "config", "metricName": "ms"}, *runs], indent=indent)
    has(load(text, name), rows=3, metric="ms", best=7)


@pytest.mark.parametrize(
    ("columns", "metric"),
    [
        ("seq loss", "loss"),
        ("iter_num loss", "loss"),
        ("baseline_ms ms", "ms"),
        ("time_to_target accuracy", "time_to_target"),
        ("speedup_vs_baseline peak_mb", "speedup_vs_baseline"),
        ("train_loss memory_mb", "train_loss"),
    ],
)
def test_counters_and_asides_are_not_the_metric(load, columns, metric):
    rows = ("a1 1 9 baseline", "b2 2 8 reference", "c3 3 7 reference")
    has(load(table(f"commit {columns} status", *rows)), metric=metric)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["950", "1.2k", "2M"], [950, 1200, 2e6]),
        (["50.3M", "0", "900k"], [50.3, 0, 0.9]),
        (["1.2MB", "900KB", "1.1"], [1.2, 0.9, 1.1]),
    ],
)
def test_mixed_magnitudes_compare(cells, values):
    assert list(map(Numbers(cells).read, cells)) == values


def test_better_is_a_keep_and_a_setting_is_not_the_metric(load):
    rows = ("0 .4 .21 BASELINE", "1 .9 .11 BETTER", "2 .1 .35 WORSE", "3 .6 .05 BETTER")
    has(load(table("iter blend error verdict", *rows)), metric="error", kept=2, best=0.05)


@pytest.mark.parametrize("separator", ["\t", ";", ","])
def test_a_label_before_the_numbers_of_a_log_without_a_header(load, separator):
    text = table(
        "9f1c2ab small 7.5 keep start", "0d4e5fa small 9.5 discard x", "77aa01b big 6 keep y"
    )
    has(
        load(text.replace("\t", separator)), rows=3, metric="column 3", direction="minimize", best=6
    )


@pytest.mark.parametrize(
    ("row", "seen"),
    [
        ("-1 aborted stop", None),
        ("999 timeout slow", None),
        ("1e9 crash oom", None),
        ("0.000 discard aborted", None),
        ("0 discard wider", 0),
        ("2.5 aborted early", 2.5),
    ],
)
def test_a_placeholder_on_an_aborted_row_is_no_value(load, row, seen):
    status = load(table("run loss status description", "1 2 keep start", f"2 {row}"))
    assert status["last"]["value"] == seen


@pytest.mark.parametrize("header", ["", "Nr;Zeit;Urteil;Was\n"])
@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_the_user_names_the_columns_and_the_keep_words(sh, tmp_path, header, separator):
    rows = "1;9;Gut;start\n2;4;schlecht;a\n3;7;gut;b\n"
    write_tree(tmp_path, {"data.csv": (header + rows).replace(";", separator)})
    sh.run("import", "data.csv", "--columns", "run,ms,status,description", "--keep", "gut")
    has(sh.json("status", "data.csv"), rows=3, metric="ms", kept=2, baseline=9, best=7)


def test_a_title_that_looks_like_a_row_does_not_replace_the_header(load):
    has(load("Tile cache, 2026, baseline\n" + LOG), metric="val_loss", **READ)


@pytest.mark.parametrize(
    "text",
    [
        "run,ms,result,decision\n1,9,improved,keep\n2,8,improved,keep\n3,5,improved,discard\n4,,worse,crash\n",
        "run,ms,status,kept\n1,9,improved,yes\n2,8,improved,yes\n3,5,improved,no\n",
        "run;ms;status\n1;9;keep\n2;8;keep\n3;5;improved, not kept\n",
        "run;ms;status\n1;9;keep\n2;8;keep\n3;5;better but guard failed\n",
    ],
)
def test_a_gain_that_was_not_kept_is_not_the_best(load, text):
    has(load(text, "runs.csv"), best=8, best_seen=5)


def test_a_column_s_name_gives_the_unit_of_its_bare_numbers(load, ledger):
    has(load(table("run latency_ms status", "0 1.2s baseline", "1 950 keep")), baseline=1200)
    assert not levels(ledger)


@pytest.mark.parametrize(("bare", "is_doubted"), [("0.9", True), ("90", False)])
def test_a_fraction_beside_a_percentage_is_doubted(load, ledger, bare, is_doubted):
    load(table("run accuracy status", "0 85% baseline", f"1 {bare} keep"))
    assert (("value_ambiguous", "warning") in levels(ledger)) == is_doubted


@pytest.mark.parametrize("settings", [{"direction": "minimize"}, {"metric": "ms"}])
def test_a_later_segment_is_not_held_to_an_earlier_setting(load, ledger, settings):
    def segment(name, best, *values):
        config = {"type": "config", "metricName": name, "bestDirection": best}
        return jsonl(config, *({"metric": value, "status": "keep"} for value in values))

    load(first := segment("ms", "lower", 9, 8), "runs.jsonl", **settings)
    has(load(first + segment("ops", "higher", 1, 2), "runs.jsonl"), metric="ops", best=2)
    assert not levels(ledger)
    has(load(first + segment("ops", "higher", 1, 2), "runs.jsonl", direction="minimize"), best=1)


@pytest.mark.parametrize(
    ("rows", "description"),
    [
        ('1,"cache\nand batch",6,keep\n2,threads,12,discard\n', "cache and batch"),
        ('1,"cache\nruns: 5, 7, 6",6,keep\n2,threads,12,discard\n', "cache runs: 5, 7, 6"),
    ],
)
def test_a_quoted_cell_may_hold_line_breaks(load, rows, description):
    status = load(f"run,description,ms,status\n0,start,9,baseline\n{rows}", "runs.csv")
    has(status, rows=3, best=6)
    assert status["best_row"]["description"] == description


@pytest.mark.parametrize(
    ("value", "level"), [("2.2500", "warning"), ("2.2", "critical"), ("2.25s", "critical")]
)
def test_a_log_that_is_saved_anew_has_lost_nothing(load, ledger, value, level):
    load(LOG)
    load(LOG.replace("2.25", value).replace("0.000000", "0"))
    assert ("source_rewritten", level) in levels(ledger)


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ('run;ms;kept;note\n1;9;yes;a\n2;8;yes;"\n3;5;yes;"\n', 5),
        ("run;ms;status;action\n1;9;improved;a\n2;5;improved;revert the warmup\n", 5),
        ("run;latency_min;status\n1;14ms;keep\n2;11;keep\n", 11),
        ("run;runtime;accuracy;status\n1;4m12s;0.8;keep\n2;4m5s;0.9;keep\n", 0.9),
    ],
)
def test_a_look_alike_changes_no_result(load, text, best):
    has(load(text, "runs.csv"), best=best)
