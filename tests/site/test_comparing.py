import pytest
from playwright.sync_api import expect

from loopledger.viewer.site import report
from tests.site.support import experiment, review, serving


def test_back_shows_the_runs_that_the_lists_name(ledger, tmp_path, page):
    for run in "abc":
        review(ledger, run)
    with serving(tmp_path / ".loopledger") as url:
        page.goto(f"{url}compare.html?a=a&b=b")
        page.get_by_label("Second run").select_option("c")
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#sides h2")).to_have_text(["a", "c"])
        page.go_back()
        expect(page.locator("#sides h2")).to_have_text(["a", "b"])
        assert page.get_by_label("Second run").input_value() == "b"
        expect(page.locator(".versus th")).to_have_text(["Fact", "a", "b"])


@pytest.fixture
def compare(ledger, tmp_path, page):
    def opened():
        report(ledger, out=tmp_path / "out")
        page.goto(f"{(tmp_path / 'out' / 'compare.html').as_uri()}?a=a&b=b")
        expect(page.locator("#sides h2")).to_have_count(2)
        return page.locator("#contest")

    return opened


@pytest.mark.parametrize(
    ("direction", "a", "b", "said"),
    [
        ("minimize", (9, 7), (9, 3), "b is better: 3 against 7"),
        ("maximize", (-9, 0), (-9, -3), "a is better: 0 against -3"),
        ("minimize", (7,), (7,), "Neither is better: both reach 7"),
        ("minimize", (900, 700), (9, 7), "different baselines, 900 and 9"),
    ],
)
def test_the_better_experiment_is_named_on_one_scale(ledger, compare, page, direction, a, b, said):
    experiment(ledger, "a", *a, direction=direction)
    experiment(ledger, "b", *b, direction=direction)
    expect(compare()).to_contain_text(said)
    expect(page.locator(".picture:visible")).to_have_count(1)
    marks = page.locator("#contest .picture .mark").all()
    tops = [(box := mark.bounding_box())["y"] + box["height"] / 2 for mark in marks]
    values = (*a, *b)
    per_unit = (max(tops) - min(tops)) / (max(values) - min(values) or 1)
    assert tops == pytest.approx([min(tops) + (max(values) - v) * per_unit for v in values], abs=1)


@pytest.mark.parametrize("unlike", [{"metric": "seconds"}, {"direction": "maximize"}])
def test_unlike_metrics_are_warned_of_and_not_ranked(ledger, compare, page, unlike):
    experiment(ledger, "a", 9, 7)
    experiment(ledger, "b", 8, **unlike)
    expect(compare().locator(".callout.warn")).to_contain_text("The metrics differ")
    expect(page.locator("#contest b")).to_have_count(0)
    expect(page.locator("#sides .picture:visible")).to_have_count(2)


def test_a_name_that_could_mean_anything_does_not_make_metrics_alike(ledger, compare):
    experiment(ledger, "a", 99, 90, metric="score")
    experiment(ledger, "b", 0.8, 0.7, metric="score")
    expect(compare()).to_contain_text("Neither can be called better: “score” does not say")


def test_an_experiment_without_a_result_is_not_ranked(ledger, compare):
    experiment(ledger, "a", 9, 7)
    experiment(ledger, "b")
    expect(compare()).to_contain_text("Neither can be called better: b has no result")


def test_a_lead_within_the_noise_names_no_winner(sh, compare):
    for run, offset in (("a", 100), ("b", 101)):
        script = f"echo >> {run}.n; echo METRIC loss=$(({offset} + $(wc -l < {run}.n) % 2 * 9))"
        options = ("--metric", "loss", "--minimize", "--noise-runs", 4, "--evaluator", script)
        sh.run("start", "experiment", run, *options)
        sh.run("measure", run)
    contest = compare()
    expect(contest).to_contain_text("Too close to call")
    expect(contest).to_contain_text("not measured by the same evaluator")
