import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import loopledger
from loopledger.recording.merges import merge
from loopledger.viewer.site import Viewer
from tests.site.support import (
    Page,
    finding,
    iterate,
    page_of,
    review,
    scripted,
    serving,
    sql,
    tamper,
)
from tests.support import BIN


def ask(url, path, method="GET", **headers):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def wait_for(url, words):
    deadline = time.monotonic() + 60
    while words not in (overview := ask(url, "/").text):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return overview


@pytest.fixture
def url(ledger, tmp_path):
    review(ledger, "r", finding("F1", "P1", "Retry has no upper bound"))
    with serving(tmp_path / ".loopledger", "Ledger.Example") as address:
        yield address


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *(("localhost:1", 200), ("[::1]:80", 200), ("[::1]", 200), ("ledger.example", 200)),
        *(("other.example", 400), ("localhost.other.example:80", 400), ("", 400)),
    ],
)
def test_only_its_own_names_are_answered(url, host, status):
    response = ask(url, f"/{page_of('r')}", Host=host)
    assert response.status == status
    assert ("upper bound" in response.text) == (status == 200)
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_it_only_reads_and_only_its_own_pages(url, ledger):
    before = loopledger.verify(ledger)
    assert {ask(url, "/", method).status for method in ("POST", "PUT", "DELETE")} == {405}
    for path in (
        *("/assets/../pages.py", "/runs/none/", "/runs/r/events-2.html", "/trail/events-0.html"),
        *("/at/0/", "/at/99/", "/at/x/", "/?at=", "/runs/r/?version=9", "/at/1/runs/r/"),
        *(
            "/runs/r/versus-none.js",
            "/?at=%ff",
            "/?at=%C2%B2",
            f"/?at={'9' * 5000}",
            "/%00",
            "/at/",
        ),
        *("/runs/r/?version=-1", "/assets/..%2f..%2fledger.db", "//x/", "/at/2/at/2/"),
    ):
        assert ask(url, path).status == 404, path
    assert loopledger.verify(ledger) == before


def test_a_run_as_it_stood_at_any_event_on_each_store(location):
    with loopledger.Ledger(location) as ledger:
        first = review(ledger, "r", finding("F1", "P1", "Retry has no upper bound"))
        with serving(location) as url:
            iterate(ledger, "r", 2, finding("F2", "P0", "Tokens never expire"))
            now = Page(ask(url, "/runs/r/").text).text
            earlier = ask(url, f"/runs/r/?version={first['version']}").headers["Location"]
            then = Page(ask(url, earlier).text).text
    assert earlier == f"/at/{first['seq']}/runs/r/index.html"
    assert ("FAIL" in now, "Tokens never expire" in now) == (True, True)
    assert ("CONDITIONAL" in then, "Tokens never expire" in then) == (True, False)


def test_every_kind_can_be_shown_at_every_event(site):
    with (
        loopledger.Ledger(site.parent / ".loopledger") as ledger,
        closing(Viewer(ledger)) as viewer,
    ):
        kinds = {run.name: run.status()["kind"] for run in loopledger.runs(ledger)}
        for event in list(loopledger.log(ledger))[1:]:
            answer = viewer.answer(f"at/{event['seq']}/{page_of(event['run'])}", {})
            assert answer.status == 200, event
            then = loopledger.read(ledger, event["run"], at=event["seq"]).status()
            assert then["kind"] == kinds[event["run"]], event
            end = event["seq"] + then["version"] - event["version"]
            assert f"as it stood at event {end}.".encode() in answer.content


def test_only_runs_that_changed_are_read_again(ledger, replayed):
    for run in ("a", "b", "c"):
        review(ledger, run)
    merge(ledger, "a", "b", into="ab")
    with closing(Viewer(ledger)) as viewer:
        viewer.answer("index.html", {})
        replayed.clear()
        iterate(ledger, "a", 2)
        viewer.answer("index.html", {})
        assert replayed == ["a", "ab"]
        assert b"Changed since the merge" in viewer.answer(page_of("ab"), {}).content


def test_any_two_reviews_can_be_compared(url, ledger):
    review(ledger, "later", finding("F9", "P0", "Tokens never expire"))
    text = scripted(ask(url, "/runs/r/versus-later.js").text).text
    assert "+ newP0 Tokens never expire" in text
    assert "− fixedP1 Retry has no upper bound" in text


def test_tampering_while_it_serves_is_noticed(url, tmp_path):
    assert "Chain verified" in ask(url, "/").text
    tamper(tmp_path / ".loopledger", b'"P1"', b'"P2"')
    wait_for(url, "Chain damaged")
    assert "UNKNOWN" in ask(url, "/runs/r/").text
    assert "Not compared" in ask(url, "/runs/r/versus-r.js").text


def test_after_an_idle_spell_the_first_page_is_verified_afresh(ledger, tmp_path):
    review(ledger, "r", finding("F1", "P1", "Retry has no upper bound"))
    with closing(Viewer(ledger)) as viewer:
        assert b"Chain verified" in viewer.answer("index.html", {}).content
        viewer.close()
        tamper(tmp_path / ".loopledger", b'"P1"', b'"P2"')
        viewer._due -= 3600
        assert b"Chain damaged" in viewer.answer("index.html", {}).content


def test_a_tail_that_is_cut_while_it_serves_never_reads_as_a_pass(ledger, tmp_path):
    review(ledger, "r")
    [(last,)] = sql(tmp_path / ".loopledger", "SELECT max(rowid) FROM stored_events")
    lost = iterate(ledger, "r", 2, finding("F1", "P0", "Tokens never expire"))["seq"]
    with closing(Viewer(ledger)) as viewer:
        sql(tmp_path / ".loopledger", "DELETE FROM stored_events WHERE rowid > ?", last)
        assert loopledger.verify(ledger)["ok"]
        for run in ("s", "t"):  # Nor once the chain has grown past where it was.
            text = Page(viewer.answer("index.html", {}).content).text
            assert f"it has lost event {lost}" in text
            assert "✓ PASS" not in text
            assert "Chain verified" not in text
            review(ledger, run)


def test_a_damaged_database_with_sound_events_passes_nothing_and_is_still_followed(
    ledger, tmp_path
):
    review(ledger, "r")
    for statement in ("CREATE TABLE extra (n)", "INSERT INTO extra VALUES (NULL)"):
        sql(tmp_path / ".loopledger", statement)
    breach = "UPDATE sqlite_master SET sql = 'CREATE TABLE extra (n NOT NULL)' WHERE name = 'extra'"
    sql(tmp_path / ".loopledger", breach)
    ledger.close()
    with closing(Viewer(ledger)) as viewer:
        text = Page(viewer.answer("index.html", {}).content).text
        assert "the events are sound" in text
        assert "✓ PASS" not in text
        iterate(ledger, "r", 2, finding("F1", "P0", "Tokens never expire"))
        viewer.close()
        viewer._due -= 3600
        assert b"Tokens never expire" in viewer.answer(page_of("r"), {}).content


def test_a_ledger_that_is_made_anew_is_shown_anew(url, ledger, tmp_path):
    assert "run-r" in ask(url, "/").text
    ledger.close()
    shutil.rmtree(tmp_path / ".loopledger")
    with loopledger.Ledger(tmp_path / ".loopledger") as another:
        review(another, "second")
    assert "Chain verified" in wait_for(url, "run-second")


def test_the_command_listens_on_loopback_and_stops_cleanly(ledger, sh):
    review(ledger, "r")
    command = [BIN / "loopledger", "serve", "--port", "0", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=sh.env, **pipes) as server:
        try:
            url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
            assert urlsplit(url).hostname == "127.0.0.1"
            assert ask(url, "/").status == 200
        finally:
            server.send_signal(signal.SIGINT)
        assert server.communicate(timeout=30) == ("", "")
    assert server.returncode == 0


def test_what_keeps_it_from_starting_is_named(ledger, sh):
    sh.run("serve", "--port", "0", code=4)
    review(ledger, "r")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in sh.run("serve", "--port", taken.getsockname()[1], code=2).stderr
    without = (
        "import sys; sys.modules['uvicorn'] = None; from loopledger.cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", without, "serve"], env=sh.env, capture_output=True, text=True
    )
    assert (done.returncode, ".[web]" in done.stderr) == (2, True)
