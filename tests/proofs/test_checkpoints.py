import stat
import tracemalloc

import pytest

import loopledger
from loopledger import BadInput, CheckFailed
from loopledger.sharing.proofs import checkpoint, keygen, prove, prove_consistency
from loopledger.sharing.verifying import verify_proof
from tests.proofs.support import note


@pytest.fixture(autouse=True)
def three_events(home):
    home.review("r")


def against(site, path, *verifiers):
    return loopledger.verify(site.ledger, checkpoint=path, verifiers=verifiers or site.verifier)


def test_a_key_is_private_and_never_replaces_anything(home):
    before = home.key.read_text()
    assert before.startswith("PRIVATE+KEY+example.org/home+")
    assert stat.S_IMODE(home.key.stat().st_mode) == 0o600
    link = home.folder / "link"
    link.symlink_to("nowhere")
    for path in (home.key, link):
        with pytest.raises(BadInput, match="never replaces"):
            keygen("team", out=path)
    assert home.key.read_text() == before
    assert not link.exists()


def test_the_origin_holds_the_ledgers_id(home):
    origin, size, _ = checkpoint(home.ledger, key=home.key).split("\n", 2)
    assert (origin, size) == (f"example.org/home/{home.log()[0]['payload']['id']}", "3")


def test_a_ledger_that_grew_still_fits_its_checkpoint(home):
    path = home.checkpoint()
    home.append("r", note("later"))
    result = against(home, path)
    assert (result["ok"], result["events"], result["checkpoint"]["size"]) == (True, 4, 3)


def test_a_cut_tail_and_a_fork_show_only_against_a_checkpoint(home, site):
    copy = site("copy", copy_of=home)
    home.append("r", note("what happened"))
    path = home.checkpoint()
    cut = against(copy, path)
    assert (cut["ok"], cut["first_bad"]) == (False, 4)
    copy.append("r", note("another story"), note("later"))
    assert loopledger.verify(copy.ledger)["ok"]
    forked = against(copy, path)
    assert (forked["ok"], forked["first_bad"]) == (False, None)
    assert "rewritten" in forked["problem"]
    with pytest.raises(CheckFailed, match="rewritten"):
        prove_consistency(copy.ledger, path, key=copy.key)


def test_an_emptied_ledger_and_another_ledger_fail(home, away):
    path = home.checkpoint()
    away.review("r")
    assert "is of ledger" in against(away, path, home.verifier)["problem"]
    home.sql("DELETE FROM stored_events")
    assert against(home, path)["first_bad"] == 1
    with pytest.raises(BadInput, match="nothing to sign"):
        home.checkpoint()


def test_a_key_can_be_replaced_by_one_of_another_name(home):
    old = home.checkpoint()
    home.append("r", note("later"))
    key = home.folder / "new.key"
    verifier = keygen("example.org/next", out=key)
    assert not against(home, old, verifier)["ok"]
    assert against(home, old, verifier, home.verifier)["ok"]
    proof = home.save(
        "proof", prove_consistency(home.ledger, old, key=key, verifiers=home.verifier)
    )
    assert verify_proof(proof, [verifier, home.verifier], checkpoint=old)["ok"]
    assert not verify_proof(proof, home.verifier, checkpoint=old)["ok"]


def test_a_damaged_chain_is_never_signed(home):
    path = home.checkpoint()
    home.sql("UPDATE stored_events SET state = CAST(state || ' ' AS BLOB) WHERE topic = 'record'")
    assert against(home, path)["first_bad"] == 3
    for attempt in (
        lambda: checkpoint(home.ledger, key=home.key),
        lambda: prove(home.ledger, 1, key=home.key),
        lambda: prove_consistency(home.ledger, path, key=home.key),
        lambda: home.export("r"),
    ):
        with pytest.raises(CheckFailed, match="nothing was signed: event 3"):
            attempt()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: f"\n{text}\n\n",
    ],
)
def test_files_as_editors_and_shells_save_them(home, saved):
    key = home.save("saved.key", saved(home.key.read_text()))
    assert against(home, home.save("cp", saved(checkpoint(home.ledger, key=key))))["ok"]
    proof = home.save("proof", saved(prove(home.ledger, 2, key=key)))
    assert verify_proof(proof, home.verifier, event_hash=home.log()[1]["hash"])["ok"]


def test_files_that_are_not_checkpoints(home):
    text = checkpoint(home.ledger, key=home.key)
    for content, cause in (
        (text.encode("utf-16"), "not UTF-8"),
        (b"", "not a signed note"),
        (b"x" * (1 << 20), "not a signed note"),
        (b"x" * ((1 << 20) + 1), "at most 1 MiB"),
    ):
        with pytest.raises(BadInput, match=f"cp: .*{cause}"):
            against(home, home.save("cp", content))
    with pytest.raises(BadInput, match="--verifier"):
        loopledger.verify(home.ledger, checkpoint=home.checkpoint())


def test_a_proof_shows_its_own_event_and_no_other(home):
    hashes = [event["hash"] for event in home.log()]
    for seq in (1, 2, 3):
        text = prove(home.ledger, seq, key=home.key)
        assert text.startswith(f"c2sp.org/tlog-proof@v1\nindex {seq - 1}\n")
        path = home.save("proof", text)
        results = [verify_proof(path, home.verifier, event_hash=hash) for hash in hashes]
        assert [result["seq"] for result in results if result["ok"]] == [seq]
    for seq in (0, 4):
        with pytest.raises(BadInput, match="events 1 to 3"):
            prove(home.ledger, seq, key=home.key)


def test_a_consistency_proof_does_not_fit_a_forks_checkpoint(home, site):
    copy = site("copy", copy_of=home)
    copy.append("r", note("another story"))
    home.append("r", note("what happened"))
    old = home.checkpoint()
    home.append("r", note("later"))
    proof = home.save("proof", prove_consistency(home.ledger, old, key=home.key))
    assert verify_proof(proof, home.verifier, checkpoint=old)["checkpoint"]["size"] == 5
    assert not verify_proof(proof, home.verifier, checkpoint=copy.checkpoint())["ok"]


def test_a_proof_serves_as_the_checkpoint_that_it_ends_in(home):
    last = home.save("inclusion", prove(home.ledger, 2, key=home.key))
    for day in ("monday", "tuesday"):
        home.append("r", note(day))
        proof = home.save(day, prove_consistency(home.ledger, last, key=home.key))
        assert verify_proof(proof, home.verifier, checkpoint=last)["ok"]
        last = proof
    result = against(home, last)
    assert (result["ok"], result["checkpoint"]["size"]) == (True, 5)


def test_signing_does_not_hold_the_payloads(home):
    def peak_after(count):
        for number in range(count):
            home.append("r", note(str(number)), narrative=b"x" * (1 << 18))
        tracemalloc.start()
        prove(home.ledger, 2, key=home.key)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_after(60) * 1.5 > peak_after(120)


def test_the_commands(sh):
    sh.run("start", "review", "r", "--target", "shop")
    verifier = sh.run("keygen", "--name", "team", "--out", "key").stdout.removesuffix("\n")
    trust, latin = ("--verifier", verifier), {"PYTHONIOENCODING": "latin-1"}
    (sh.folder / "cp").write_text(sh.run("checkpoint", "--key", "key", env=latin).stdout, "utf-8")
    checked = sh.json("verify", "--checkpoint", "cp", *trust)
    (sh.folder / "proof").write_text(sh.run("prove", 2, "--key", "key").stdout, "utf-8")
    assert (
        "event 2" in sh.run("verify", "--proof", "proof", "--hash", checked["head"], *trust).stdout
    )
    sh.run("verify", "--proof", "proof", "--hash", "0" * 64, *trust, code=1)
    (sh.folder / "grown").write_text(
        sh.json("prove", "--since", "cp", "--key", "key")["proof"], "utf-8"
    )
    sh.run("verify", "--proof", "grown", "--checkpoint", "cp", *trust)
