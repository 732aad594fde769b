"""A report from disk in Firefox, driven by Marionette, since Playwright needs its own build."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from tests.site.support import page_of

PREFERENCES = 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'


def eventually(get):
    deadline = time.monotonic() + 120
    while not (value := get()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


class Firefox:
    """Each message is its length, a colon, and JSON."""

    def __init__(self, stream):
        self._stream = stream
        self._read()
        self.send("NewSession")
        self.send("SetTimeouts", implicit=20_000)

    def _read(self):
        size = b""
        while (byte := self._stream.read(1)).isdigit():
            size += byte
        return json.loads(self._stream.read(int(size)))

    def send(self, command, **given):
        message = json.dumps([0, 1, f"WebDriver:{command}", given]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._read()
        assert error is None
        return result

    def find(self, selector):
        [id] = self.send("FindElement", using="css selector", value=selector)["value"].values()
        return id

    def click(self, selector):
        self.send("ElementClick", id=self.find(selector))

    def shown(self, selector):
        """The text of what matches and can be seen, once something matches."""
        self.find(selector)
        script = """return [...document.querySelectorAll(arguments[0])]
          .filter((one) => one.checkVisibility()).map((one) => one.value ?? one.textContent)"""
        return self.send("ExecuteScript", script=script, args=[selector])["value"]


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr")
    if program is None:
        pytest.skip("there is no `firefox-esr` on the PATH")
    (tmp_path / "user.js").write_text(PREFERENCES)
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    named = tmp_path / "MarionetteActivePort"
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, env={"HOME": str(tmp_path)}))
        stack.callback(process.terminate)
        port = int(eventually(lambda: named.exists() and named.read_text()))
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), 120))
        yield Firefox(stack.enter_context(connection.makefile("rwb")))


def test_a_report_is_styled_filtered_followed_and_compared(site, firefox):
    firefox.send("Navigate", url=(site / "index.html").as_uri())
    colour = firefox.send("GetElementCSSValue", id=firefox.find(".verified"), propertyName="color")
    assert colour["value"] == "rgb(20, 112, 61)"
    firefox.send("ElementSendKeys", id=firefox.find("[data-search]"), text="strict")
    firefox.send("Refresh")
    assert firefox.shown("a.name") == ["strict"]

    firefox.send("Navigate", url=(site / page_of("strict")).as_uri())
    firefox.click("[data-severity=P0] .source .to-line")
    assert (
        "skips the currency check"
        in firefox.send("GetElementText", id=firefox.find(":target"))["value"]
    )

    firefox.send("Navigate", url=f"{(site / 'compare.html').as_uri()}?a=tune&b=tune-more")
    assert firefox.shown("#contest b") == ["Neither is better"]
    firefox.click("#side-b [value=strict]")
    firefox.click("#choose button")
    assert firefox.shown("#sides .checks a") == ["Refund skips the currency check"]
    firefox.send("Back")
    assert firefox.shown("#contest b") == ["Neither is better"]
    assert firefox.shown("#choose select") == ["tune", "tune-more"]
