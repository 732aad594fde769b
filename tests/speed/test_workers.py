"""Worker processes change no output, and do not outlive the command."""

import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.processes import workers as pool
from loopledger.processes.workers import LocalJob, run_in_pool
from loopledger.projections.site.pages import Site
from loopledger.reading.listings import standings
from loopledger.viewer.index import EventIndex, LedgerAtEvent
from tests.support import FIXTURES, read_tree


def everything(ledger, out):
    loopledger.rebuild(ledger, out=out)
    loopledger.report(ledger, out=out / "site")
    return (
        loopledger.audit(ledger),
        loopledger.findings(ledger, status=()),
        list(standings(ledger, None, False)),
        read_tree(out),
    )


def test_every_kind_of_run_reads_alike_in_a_worker(ledger, tmp_path, monkeypatch):
    loopledger.import_paths(ledger, FIXTURES)
    loopledger.start(ledger, "review", "live", {"target": "shop"})
    loopledger.merge(ledger, "live", into="merged")
    alone = everything(ledger, tmp_path / "alone")
    assert all(alone)
    shutil.rmtree(tmp_path / ".loopledger/cache")
    monkeypatch.setattr(pool, "SERIAL_SECONDS", 0)
    with loopledger.Ledger(tmp_path / ".loopledger", workers=2) as shared:
        assert everything(shared, tmp_path / "shared") == alone


def test_results_keep_their_order_and_some_jobs_stay_here():
    jobs = [job for n in range(40) for job in (partial(abs, -n), os.getpid, LocalJob(os.getpid))]
    results = list(run_in_pool(2, iter(jobs)))
    assert results[0::3] == list(range(40))
    assert os.getpid() not in results[1::3]
    assert set(results[2::3]) == {os.getpid()}


def test_a_worker_that_dies_is_an_error_and_not_a_shorter_list():
    with pytest.raises(loopledger.Unavailable, match="LOOPLEDGER_WORKERS"):
        list(run_in_pool(2, [partial(os._exit, 1)]))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_end_when_their_parent_is_killed(method):
    script = (
        "import functools, os, time; from loopledger.processes.workers import run_in_pool\n"
        "jobs = [os.getpid, *[functools.partial(time.sleep, 90)] * 2]\n"
        f"results = run_in_pool(2, jobs, {method!r})\n"
        "print(next(results), flush=True); time.sleep(90)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.kill()
        # The pipe ends only when every process that shares it has.
        assert parent.communicate(timeout=60)[0] == b""


def test_a_bad_number_of_workers(sh):
    assert "LOOPLEDGER_WORKERS" in sh.run("runs", env={"LOOPLEDGER_WORKERS": "0"}, code=2).stderr
    with pytest.raises(loopledger.BadInput, match="workers"):
        loopledger.Ledger(sh.location, workers=0)


def test_a_run_drawn_alone_has_the_pages_that_it_has_among_the_others(ledger, tmp_path):
    loopledger.import_paths(ledger, FIXTURES)
    loopledger.report(ledger, out=tmp_path / "site")
    shown = LedgerAtEvent(EventIndex(ledger, backend(ledger).verify()))
    pages = dict(page for run in shown.names() for page in Site(shown).run_files(run))
    assert pages.items() <= read_tree(tmp_path / "site").items()
