"""Telling a gain from luck."""

from random import Random

import pytest

import loopledger
from benchmarks import luck
from loopledger.recording.live import entry_of, write
from loopledger.reducers.experiment import noise
from tests.experiment.test_measure import QUEUE, begin, levels, repository

NOISY = (100, 103, 97, 101, 99, 100)


def status(ledger):
    return loopledger.read(ledger, "e").status()


@pytest.mark.parametrize(
    ("risk", "freedom", "size"),
    [(0.05, 1, 12.706), (0.05, 10, 2.228), (0.01, 2, 9.925), (0.001, 5, 6.869), (0.5, 30, 0.683)],
)
def test_student_t_as_in_the_tables(risk, freedom, size):
    assert noise.t_quantile(risk, freedom) == pytest.approx(size, abs=5e-4)


def test_welch_by_hand():
    """The variances are 1 and 4, so the error is the root of 5/3, at 50/17 degrees of freedom."""
    new, old = (noise.estimate("minimize", runs) for runs in ([1, 2, 3], [8, 10, 12]))
    found = noise.difference(new, old, "minimize")
    assert (found.gain, found.error**2, found.freedom) == pytest.approx((8, 5 / 3, 50 / 17))


def test_the_best_is_the_mean_of_the_fresh_runs(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE)
    assert queued(*NOISY) == ("baseline", 100)
    assert queued(101) == ("discard", 101)
    assert queued(20, 101, 102) == ("discard", 101.5)
    assert queued(96, 97, 99, 95, 101, 98) == ("discard", 98)
    assert queued(84, 90, 91, 89, 92, 88) == ("keep", 90)
    found = status(ledger)
    assert (found["confidence_band"], found["confirmed"]) == ("probably real", True)
    assert (found["gain"]["value"], found["gain"]["tries"]) == (10, 4)
    assert 0 < found["gain"]["low"] < 7
    assert "95% interval" in str(loopledger.read(ledger, "e"))
    loopledger.report(ledger, out=tmp_path / "out")
    pages = "".join(page.read_text() for page in (tmp_path / "out").rglob("index.html"))
    assert "gain 10, 95% interval" in pages
    assert "noise: baseline ± " in pages


def test_more_tries_ask_for_more_evidence(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE)
    queued(*NOISY)
    assert queued(95.8, 98.8, 92.8, 96.8, 94.8, 95.8) == ("keep", 95.8)
    assert status(ledger)["confidence_band"] == "probably real"
    for _ in range(15):
        queued(99)
    assert status(ledger)["confidence_band"] == "marginal"


def test_a_steady_evaluator_shows_the_least_gain(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE, direction="maximize")
    queued(*[0.925] * 6)
    assert [queued(0.1), queued(*[0.9251] * 6)] == [("discard", 0.1), ("keep", 0.9251)]
    found = status(ledger)
    assert (found["noise_floor"], found["confidence_band"]) == (0, "probably real")
    assert levels(ledger) == {}


def test_two_lucky_ticks_of_a_coarse_timer_are_no_gain(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE)
    queued(*[14] * 6)
    assert queued(13, 13, 14, 14)[0] == "discard"


def test_a_lucky_run_of_the_baseline_counts_as_its_noise(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE)
    assert queued(70, *NOISY[1:]) == ("baseline", 95)
    queued(70, 71, 69, 70, 71, 70)
    for _ in range(15):
        queued(100)
    assert status(ledger)["confidence_band"] == "marginal"


def test_a_cold_first_run_hides_no_gain(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE)
    assert queued(400, *NOISY[1:]) == ("baseline", 100)
    assert queued(90, 91, 300, 89, 90, 90) == ("keep", 90)


def test_without_confirmation_the_result_says_so_until_it_is_confirmed(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE, confirm_runs=0)
    assert [queued(100), queued(90), queued(70)] == [("baseline", 100), ("keep", 90), ("keep", 70)]
    found = status(ledger)
    assert [found[key] for key in ("noise_floor", "confidence_band", "gain")] == [None] * 3
    assert "unconfirmed" in str(loopledger.read(ledger, "e"))
    assert queued(95, again=True) == ("discard", 95)
    assert queued(89, 90, 89, 88, again=True, confirm_runs=3) == ("keep", 89)
    assert status(ledger)["confidence_band"] == "probably real"
    flags = [e["level"] for e in loopledger.audit(ledger) if e["code"] == "result_superseded"]
    assert flags == ["warning", "note"]


def test_unchanged_files_are_a_repeat(ledger, tmp_path, queued):
    repository(tmp_path, {"code": "", ".gitignore": "queue\n"})
    begin(ledger, tmp_path, QUEUE, write=["code"], confirm_runs=0)
    queued(100)
    assert status(ledger)["noise_floor"] is None
    assert [queued(97), queued(94)] == [("discard", 97), ("discard", 94)]
    assert (status(ledger)["best"], status(ledger)["noise_floor"]) == (100, pytest.approx(3))


def test_a_keep_of_an_older_release_stays_and_is_unconfirmed(ledger, tmp_path, queued):
    begin(ledger, tmp_path, QUEUE)
    seen = {"evaluator_files": {}}
    for outcome, value in (("baseline", 100), ("keep", 50)):
        started = write(ledger, "e", [entry_of("measuring", {"seen": seen})])["version"]
        roles = ("evaluator", "confirmation")
        samples = [{"role": role, "exit_code": 0, "seconds": 1, "value": value} for role in roles]
        result = {"status": outcome, "metric": value, "reason": "", "samples": samples}
        write(ledger, "e", [entry_of("measured", result | {"started": started, "seen": seen})])
    found = status(ledger)
    assert (found["best"], found["confirmed"], found["confidence_band"]) == (50, False, None)
    assert levels(ledger) == {"keep_unconfirmed": "note"}
    assert queued(*[40] * 6) == ("keep", 40)


def test_simulated_loops():
    evaluator, chance = luck.Evaluator(), Random(7)
    assert luck.without_gain(evaluator, 60, chance)[0] <= 5
    assert luck.without_gain(luck.Evaluator(runs=1, tick=100 / 14), 60, chance)[0] <= 5
    assert luck.with_gain(evaluator, 10, 60, chance)[0] >= 90
