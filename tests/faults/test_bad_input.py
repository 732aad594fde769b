"""Input that is too large, garbled, or meant for the terminal."""

import os
import random
import re
import resource
import shutil
import subprocess
import sys

import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.importing import contents
from loopledger.reading.findings import findings
from tests.faults.support import (
    BLOCKER,
    begin,
    capped,
    complaint,
    finish,
    iteration,
    note,
    spawn,
    verified,
)
from tests.support import FIXTURES, jsonl, read_tree, write_tree

IN_512_MB = capped(resource.RLIMIT_AS, 512_000_000)
ROUNDS = int(os.environ.get("LOOPLEDGER_TEST_FUZZ_ROUNDS", "8"))
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e\r"
OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def packet(folder, *sizes):
    shutil.copytree(FIXTURES / "reviews/cart-api/review", folder)
    for number, size in enumerate(sizes):
        with (folder / f"dump-{number}.bin").open("wb") as file:
            file.truncate(size)
    return folder


@pytest.mark.parametrize(
    ("repeated", "named"),
    [
        ("b'x'", "1 MiB"),
        ("b'['", "1 MiB"),
        (r"b'\n'", "100,000 lines"),
        (r"b'{}\n'", "100,000 lines"),
        (r"""b'{"a":"%b"}\n' % (b'x' * 9000)""", "64 MiB"),
    ],
)
def test_endless_input_is_refused_in_512_mb(sh, repeated, named):
    begin(sh.location)
    flood = [
        sys.executable,
        "-c",
        f"import sys\nwhile 1: sys.stdout.buffer.write(({repeated}) * 999)",
    ]
    with subprocess.Popen(flood, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as source:
        done = finish(spawn(sh, "append", "r", stdin=source.stdout, before=IN_512_MB), 2)
    assert named in complaint(done)
    assert verified(sh.location)["events"] == 4


def test_each_limit_refuses_in_512_mb(sh):
    begin(sh.location)
    write_tree(
        sh.folder, {"note": jsonl(note()), "deep": '{"a":' + "[" * 400_000 + "]" * 400_000 + "}"}
    )
    for named, command in [
        ("64 levels", ("append", "r", "deep")),
        ("64 MiB", ("append", "r", "note", "--narrative", "/dev/zero")),
        ("512 bytes", ("start", "research", "r" * 100_000, "--topic", "caching")),
        ("64 MiB", ("import", packet(sh.folder / "one", 8 << 30))),
        ("256 MiB", ("import", packet(sh.folder / "many", *[60 << 20] * 40))),
    ]:
        assert named in complaint(finish(spawn(sh, *command, before=IN_512_MB), 2))
    assert verified(sh.location)["events"] == 4


def test_a_file_at_its_limit_goes_in_and_is_verified_in_512_mb(sh):
    finish(spawn(sh, "import", packet(sh.folder / "one", 64 << 20), before=IN_512_MB))
    finish(spawn(sh, "verify", before=IN_512_MB))


def test_a_packet_at_its_limit_goes_in_in_512_mb(at):
    # For a row over 64 MiB libpq reserves 128, which this cap counts though half is never used.
    largest = 63 if isinstance(at.location, str) else 64
    heavy = packet(at.folder / "heavy", *[largest << 20] * 3, (252 - 3 * largest) << 20, 3 << 20)
    for _ in range(2):
        finish(spawn(at, "import", heavy, before=IN_512_MB))
    (heavy / "dump-0.bin").write_bytes(b"x" * (60 << 20))
    assert "2 events" in finish(spawn(at, "import", heavy, before=IN_512_MB)).stdout


def test_running_out_of_memory_is_one_line(sh):
    begin(sh.location)
    heavy = packet(sh.folder / "heavy", *[60 << 20] * 4)
    done = finish(spawn(sh, "import", heavy, before=capped(resource.RLIMIT_AS, 250_000_000)), 4)
    assert "out of memory" in complaint(done)
    assert verified(sh.location)["events"] == 4


def test_folders_nested_without_end(ledger, tmp_path):
    folders = [packet(tmp_path / "deep")]
    for _ in range(sys.getrecursionlimit()):
        folders.append(folders[-1] / "a")
        folders[-1].mkdir()
    try:
        result = loopledger.import_paths(ledger, folders[0])
    finally:
        for folder in reversed(folders[1:]):  # pytest's own clearing up would recurse too.
            folder.rmdir()
    assert result["runs"] == []
    assert "nested too deeply" in result["errors"][0]


def test_no_command_passes_on_an_escape_sequence(sh, ledger):
    hostile = BLOCKER | {"title": f"Token{ESCAPES}", "file": f"a{ESCAPES}.py:1", "id": ESCAPES}
    loopledger.start(ledger, "review", "r", {"target": ESCAPES})
    loopledger.append(ledger, "r", iteration(1, hostile), iteration(3), note(ESCAPES))
    (packet(sh.folder / "packet") / ESCAPES).symlink_to("nowhere")
    for command in [
        ("import", "packet", ESCAPES),
        ("status", "r"),
        ("status", "r", "--json"),
        ("findings",),
        ("findings", "--format", "csv"),
        ("findings", "--format", "sarif"),
        ("diff", "packet", "r"),
        ("audit",),
        ("log",),
        ("rebuild", "--out", ESCAPES),
        ("status", ESCAPES),
        ("runs", ESCAPES),
        (f"--{ESCAPES}",),
        ("append", "r", ESCAPES),
    ]:
        done = sh.run(*command, code=None)
        assert done.stdout + done.stderr
        assert not OBEYED.search(done.stdout + done.stderr), command
    for name, content in read_tree(sh.folder / ESCAPES).items():
        assert b"\x1b" not in content, name


@pytest.mark.parametrize(
    "command",
    [
        ("runs", "postgresql://owner:sesame@/audits"),
        ("--ledger", "postgresql://owner:sesame/audits", "runs"),
        ("--ledger", "postgresql:/owner:sesame@/audits", "runs"),
        ("--ledger", "dbname=audits password=sesame", "runs"),
    ],
)
def test_a_mistyped_address_does_not_show_its_password(sh, command):
    assert "sesame" not in sh.run(*command, code=2).stderr


def test_a_recorded_path_cannot_lead_out_of_restore(ledger, tmp_path):
    paths = ["../up", "a/../../../far", f"{tmp_path}/absolute", "link/through"]
    entries, _ = contents.changes(tmp_path, "", [(path, b"x") for path in paths], None, False)
    with backend(ledger).gateway.locked(create=True):
        backend(ledger).gateway.append("r", entries)
    out = tmp_path / "a/b/out"
    assert len(loopledger.restore(ledger, "r", out=out)) == len(read_tree(tmp_path / "a")) == 4
    shutil.rmtree(out / "link")
    (out / "link").symlink_to(tmp_path)
    with pytest.raises(loopledger.BadInput, match="outside"):
        loopledger.restore(ledger, "r", out=out)
    assert {path.name for path in tmp_path.iterdir()} == {".loopledger", "a"}
    assert [path.name for path in (tmp_path / "a/b").iterdir()] == ["out"]


VALUES = [
    *b"null true -1 0 0.5 1e999 1e308 -1e308 NaN".split(),
    *b'"" "\\ud800" "\\u0000" [] {} [null] [[]] [{}] {"a":null}'.split(),
    *(b"9" * 25, b"9" * 5000, b'"P0"', b'"9999-99-99T99:99:99Z"', b'"0001-01-01T00:00:00+23:59"'),
]
NOISE = [b"\0", b"\xff", b"\r", b"\n", b"\t", b"|", b"```", b"#", b"**", b"[" * 2000, "²٣".encode()]
VALUE = re.compile(rb'(?<=:) ?(?:"[^"\n]*"|\[[^][\n]*\]|\{[^{}\n]*\})|-?[0-9][0-9.]*')


def mutate(content, chance):
    lines = content.splitlines(keepends=True) or [b""]
    place, values = chance.randint(0, len(content)), list(VALUE.finditer(content))
    match chance.randrange(10):
        case 0:
            return content[:place]
        case 1:
            return content[:place] + content[place + chance.randint(1, 40) :]
        case 2 | 3:
            return content[:place] + chance.choice(NOISE) + content[place:]
        case 4:
            lines.insert(chance.randrange(len(lines)), chance.choice(lines))
        case _ if values:
            start, end = chance.choice(values).span()
            return content[:start] + chance.choice(VALUES) + content[end:]
        case _:
            chance.shuffle(lines)
    return b"".join(lines)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_garbled_samples_are_read_from_end_to_end(ledger, tmp_path, seed):
    chance, files = random.Random(seed), dict(sorted(read_tree(FIXTURES).items()))
    for _ in range(2):  # The second import meets rewritten files.
        files = {name: mutate(content, chance) for name, content in files.items()}
        loopledger.import_paths(ledger, write_tree(tmp_path / "samples", files))
    runs = list(loopledger.runs(ledger))
    assert len(runs) > 5
    for run in runs:
        assert run.status()["run"] == run.name
        assert not OBEYED.search(str(run))
    assert loopledger.audit(ledger)
    assert findings(ledger)
    assert loopledger.rebuild(ledger, out=tmp_path / "out")
    assert loopledger.verify(ledger)["ok"]
