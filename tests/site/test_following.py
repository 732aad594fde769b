"""A page vouches for the ledger only while the server does."""

import json
import signal
import subprocess

import psycopg
import pytest
from playwright.sync_api import expect

import loopledger
from tests.site.support import finding, iterate, page_of, review, serving, tamper
from tests.support import BIN

GREENS = """() => [...document.querySelectorAll("body *")].filter((element) => {
  const [red, green, blue] = getComputedStyle(element).color.match(/[\\d.]+/g).map(Number);
  return green > red + 30 && green > blue + 30 && element.checkVisibility();
}).length"""


def damage(location, old, new):
    if not str(location).startswith("postgres"):
        tamper(location, old, new)
        return
    with psycopg.connect(location) as db:
        for id, state in db.execute("SELECT notification_id, state FROM stored_events").fetchall():
            change = "UPDATE stored_events SET state = %s WHERE notification_id = %s"
            db.execute(change, (state.replace(old, new), id))


@pytest.mark.parametrize("at", ["", "at/3/"])
def test_a_suspended_server_is_not_followed(ledger, sh, page, at):
    review(ledger, "r")
    command = [BIN / "loopledger", "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, env=sh.env, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
            page.goto(url + at + page_of("r"))
            expect(page.locator("#live-status.good")).to_be_visible()
            server.send_signal(signal.SIGSTOP)
            expect(page.locator("#live-status")).to_contain_text("Not following")
            expect(page.get_by_role("alert")).to_contain_text("has not answered")
            expect(page.get_by_text("Chain verified")).to_be_hidden()
            assert page.evaluate(GREENS) == 0
            server.send_signal(signal.SIGCONT)
            expect(page.get_by_text("Chain verified")).to_be_visible()
        finally:
            server.kill()


@pytest.mark.parametrize("at", ["", "at/3/"])
def test_damage_reaches_an_open_tab_and_leaves_nothing_green(location, page, at):
    with loopledger.Ledger(location) as ledger:
        review(ledger, "r")
        iterate(ledger, "r", 2, finding("F1", "P2", "A stale comment"))
    with serving(location) as url:
        page.goto(url + at + page_of("r"))
        expect(page.locator("#gates")).to_contain_text("✓ pass")
        assert page.evaluate(GREENS)
        damage(location, b"stale", b"fresh")
        expect(page.locator("#chain-status")).to_contain_text("Chain damaged")
        expect(page.locator("#stats")).to_contain_text("UNKNOWN")
        expect(page.locator("#gates")).not_to_contain_text("✓")
        assert page.evaluate(GREENS) == 0


def test_a_run_that_is_lost_to_damage_leaves_the_comparison(ledger, tmp_path, page):
    review(ledger, "a")
    review(ledger, "lost")
    with serving(tmp_path / ".loopledger") as url:
        page.goto(f"{url}compare.html?a=a&b=lost")
        expect(page.locator("#sides")).to_contain_text("PASS")
        expect(page.locator("#changes")).to_contain_text("0 new")
        tamper(tmp_path / ".loopledger", b'"run":"lost"', b'"run":"LOST"')
        expect(page.locator("#sides")).to_contain_text("could not be loaded")
        expect(page.locator("main")).not_to_contain_text("PASS")
        expect(page.locator("#changes")).to_be_empty()
