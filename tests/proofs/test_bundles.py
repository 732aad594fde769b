"""What a bundle holds, and what its reader refuses."""

import io
import re

import pytest
from msgspec.structs import replace

import loopledger
from loopledger import BadInput, CheckFailed
from loopledger.ledger.events import Pin
from loopledger.ledger.limits import FOREIGN_BYTES_MAX
from loopledger.ledger.proofs import bundles, files
from loopledger.sharing.verifying import verify_bundle
from tests.proofs.support import finding, handmade, note
from tests.support import Shell

START = ("r", "start", b'{"kind":"review","settings":{"target":"shop"}}')
NOTE = ("r", "record", b'{"type":"note","text":"x"}')


@pytest.fixture
def signer(home):
    return files.read_key(home.key)


def read(content, signer):
    return list(bundles.Reader(io.BytesIO(content), [signer.verifier]).events())


def test_a_bundle_holds_nothing_of_other_runs(home):
    home.review("shared", finding("P0", "Token is logged"))
    home.review("confidential", finding("P1", "Not for the auditor"))
    home.append("shared", note("later"))
    path = home.export("shared")
    assert b"confidential" not in path.read_bytes()
    assert b"auditor" not in path.read_bytes()
    result, last = verify_bundle(path, home.verifier), home.log("shared")[-1]
    assert (result["ok"], result["events"], result["head"]) == (True, 3, last["hash"])
    assert result["runs"] == [{"run": "shared", "version": 3, "hash": last["hash"]}]


def test_every_cut_and_every_changed_byte_is_refused(signer):
    whole = handmade(signer, START, NOTE, ("s", *START[1:]))
    assert len(read(whole, signer)) == 3
    for at in range(len(whole)):
        changed = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for content in (whole[:at], changed):
            with pytest.raises((BadInput, CheckFailed)):
                read(content, signer)
    with pytest.raises(CheckFailed, match="goes on"):
        read(whole + b"\n", signer)


@pytest.mark.parametrize("keep", [(0, 1), (0, 2), (1, 2), (0, 2, 1), (0, 1, 1), (0, 1, 3)])
def test_an_event_left_out_repeated_or_swapped_shows(signer, keep):
    heads = bundles.Reader(
        io.BytesIO(handmade(signer, START, NOTE, NOTE)), [signer.verifier]
    ).heads.values()
    events = START, NOTE, NOTE, ("s", *START[1:])
    assert len(read(handmade(signer, *events, heads=list(heads), keep=(0, 1, 2)), signer)) == 3
    with pytest.raises(CheckFailed, match=r"version \d of run 'r'"):
        read(handmade(signer, *events, heads=list(heads), keep=keep), signer)


def test_an_older_list_of_heads_does_not_fit_a_newer_checkpoint(signer):
    old, new = handmade(signer, START), handmade(signer, START, NOTE, keep=(0,))
    heads = old[old.index(b"\nheads ") : old.index(b"\nevent ")]
    spliced = new[: new.index(b"\nheads ")] + heads + new[new.index(b"\nevent ") :]
    with pytest.raises(CheckFailed, match="another checkpoint"):
        read(spliced, signer)


def test_one_trusted_key_cannot_drop_the_last_events_of_anothers_run(signer, away):
    other = files.read_key(away.key)
    *kept, _ = read(whole := handmade(signer, START, NOTE), signer)
    signed = bundles.Reader(io.BytesIO(whole), [signer.verifier]).checkpoint

    def shortened(checkpoint):
        heads, proved = [Pin("r", 1, kept[0].event.hash)], [(kept[0].stored, kept[0].path)]
        content = b"".join(bundles.encode(checkpoint, heads, other, proved))
        return bundles.Reader(io.BytesIO(content), [signer.verifier, other.verifier])

    with pytest.raises(CheckFailed, match="different keys"):
        shortened(signed)
    signature = other.sign(signed.note.partition("\n\n")[0] + "\n").partition("\n\n")[2]
    cosigned = shortened(replace(signed, note=signed.note + signature))
    assert cosigned.checkpoint.signers == (other.verifier,)


def test_no_splice_of_two_genuine_bundles_is_a_third(signer):
    events = START, ("s", *START[1:]), NOTE, ("s", *NOTE[1:])
    pins = bundles.Reader(io.BytesIO(handmade(signer, *events)), [signer.verifier]).heads
    genuine = [
        handmade(signer, START),
        handmade(signer, *events, heads=[pins["r"]], keep=[0, 2]),
        handmade(signer, *events, heads=[pins["s"]], keep=[1, 3]),
        handmade(signer, *events, keep=[0, 2, 1, 3]),
    ]
    assert [len(read(one, signer)) for one in genuine] == [1, 2, 2, 4]
    parts = [re.split(rb"(?m)^(?=(?:heads|event) [0-9])", one) for one in genuine]
    heads = {b"".join(one[:cut]) for one in parts for cut in range(1, len(one) + 1)}
    tails = {b"".join(one[cut:]) for one in parts for cut in range(len(one) + 1)}
    for spliced in {head + tail for head in heads for tail in tails}.difference(genuine):
        with pytest.raises(CheckFailed):
            read(spliced, signer)


def test_a_length_past_the_limit_is_refused_before_it_is_read(signer):
    whole = handmade(signer, START)
    for kind, limit in (("checkpoint", 1 << 20), ("heads", 16 << 20), ("event", FOREIGN_BYTES_MAX)):
        before = whole[: whole.index(f"\n{kind} ".encode())]
        with pytest.raises(BadInput, match=f"{kind} section is at most {limit >> 20} MiB"):
            read(before + f"\n{kind} {limit + 1}\n".encode(), signer)
        with pytest.raises(CheckFailed, match="cut short"):
            read(before + f"\n{kind} {limit}\n".encode(), signer)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (("r", "record", b'{"a":"%b"}' % (b"x" * (1 << 20))), "1 MiB"),
        (("r", "record", b'{"a":%b%b}' % (b"[" * 5000, b"]" * 5000)), "64 levels"),
        (("r", "record", b'{"a":1,"a":2}'), "twice"),
        (("r" * 513, "start", b"{}"), "512 bytes"),
    ],
    ids=["size", "depth", "keys", "name"],
)
def test_a_signature_does_not_lift_the_limits(signer, event, cause):
    with pytest.raises(BadInput, match=cause):
        read(handmade(signer, START, event), signer)


@pytest.mark.parametrize(
    "event",
    [
        ("z", "start", b'{"kind":7}'),
        ("z", "import", b"{}"),
        ("z", "merge", b'{"lineages":[{"run":"absent","version":1,"hash":"0"}]}'),
        ("z", "merge", b'{"lineages":[{"run":"r","version":1,"hash":""}]}'),
        ("r", "ruling", b"{}"),
    ],
)
def test_what_is_signed_but_unreadable_stays_out(home, signer, event):
    path = home.save("x.bundle", handmade(signer, START, event))
    [error] = loopledger.import_paths(home.ledger, path, verifiers=home.verifier)["errors"]
    assert "cannot be read, so nothing was imported" in error
    assert not (home.folder / ".loopledger").exists()


def test_a_run_of_a_kind_that_is_not_installed_arrives_and_passes_no_gate(home, signer):
    start = ("z", "start", b'{"kind":"from-the-future","settings":{}}')
    path = home.save("x.bundle", handmade(signer, START, start))
    assert not loopledger.import_paths(home.ledger, path, verifiers=home.verifier)["errors"]
    assert [entry["code"] for entry in loopledger.audit(home.ledger, "z")] == ["kind_unknown"]
    assert loopledger.read(home.ledger, "z").fails_on("P0")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole: whole.replace(b"\n", b"\r\n"), "saved as text"),
        (lambda whole: b"\xef\xbb\xbf" + whole, "saved as text"),
        (lambda whole: whole.replace(b"bundle@v1", b"bundle@v3"), "Upgrade"),
        (lambda whole: b"# v2 git bundle\n", "not a bundle"),
    ],
)
def test_what_is_not_a_bundle_says_why(home, signer, change, cause):
    with pytest.raises(BadInput, match=f"x.bundle: .*{cause}"):
        verify_bundle(home.save("x.bundle", change(handmade(signer, START))), home.verifier)


def test_export_replaces_only_a_bundle(home):
    home.review("r")
    assert home.export("r").read_bytes() == home.export("r").read_bytes()
    with pytest.raises(BadInput, match="is not a bundle"):
        home.export("r", name="key")
    with pytest.raises(BadInput, match="no run 'other'"):
        home.export("other", name="other.bundle")
    assert sorted(p.name for p in home.folder.iterdir()) == [".loopledger", "key", "out.bundle"]


def test_the_commands(home, away, tmp_path):
    home.review("r", finding("P0", "Token is logged"))
    path, auditor = tmp_path / "r.bundle", Shell(tmp_path / "auditor")
    assert (
        home.verifier in Shell(home.folder).run("export", "r", "--key", "key", "--out", path).stdout
    )
    assert (
        "r: 2 events" in auditor.run("verify", "--bundle", path, "--verifier", home.verifier).stdout
    )
    auditor.run("verify", "--bundle", path, "--verifier", away.verifier, code=1)
    auditor.run("import", path, "--verifier", away.verifier, code=1)
    assert "--verifier" in auditor.run("import", path, code=2).stderr
    assert not auditor.location.exists()
    auditor.run("import", path, "--verifier", away.verifier, "--verifier", home.verifier)
    assert "From a bundle" in auditor.run("status", "r", "--fail-on", "P0", code=1).stdout
