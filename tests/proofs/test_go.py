"""A second implementation accepts our keys, checkpoints and proofs."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from loopledger.ledger.proofs.notes import Verifier, open_note
from loopledger.sharing.proofs import prove, prove_consistency
from tests.proofs.support import note

GOPATH = Path("/usr/share/gocode")


@pytest.mark.skipif(
    not shutil.which("go") or not (GOPATH / "src/golang.org/x/mod/sumdb/tlog").is_dir(),
    reason="needs Go and its x/mod sources (Debian: golang-go, golang-golang-x-mod-dev)",
)
def test_go_accepts_ours_and_we_accept_gos(home, tmp_path):
    program, source = tmp_path / "check", Path(__file__).with_name("check.go")
    offline = {"GO111MODULE": "off", "GOPATH": str(GOPATH), "CGO_ENABLED": "0", "GOFLAGS": ""}
    subprocess.run(["go", "build", "-o", program, source], env=os.environ | offline, check=True)

    def go(given):
        text = json.dumps(given)
        return subprocess.run([program], input=text, capture_output=True, encoding="utf-8")

    home.review("r")
    olds, inclusions, consistencies = [], [], []
    for step in range(15):
        olds.append(home.checkpoint(f"{step}.checkpoint"))
        for event in home.log():
            proof = prove(home.ledger, event["seq"], key=home.key)
            inclusions.append({"Hash": event["hash"], "Proof": proof})
        for old in olds:
            proof = prove_consistency(home.ledger, old, key=home.key)
            consistencies.append({"Old": old.read_text("utf-8"), "Proof": proof})
        home.append("r", note(str(step)))
    keys = {"Verifier": home.verifier, "Signer": home.key.read_text().strip()}

    done = go(keys | {"Inclusions": inclusions, "Consistencies": consistencies})
    assert done.returncode == 0, done.stderr
    assert open_note(done.stdout, [Verifier.parse(home.verifier)]).text == "from Go\n"

    wrong_leaf = inclusions[-1] | {"Hash": inclusions[0]["Hash"]}
    wrong_start = consistencies[-2] | {"Old": consistencies[0]["Old"]}
    assert "proof" in go(keys | {"Inclusions": [wrong_leaf]}).stderr
    assert "proof" in go(keys | {"Consistencies": [wrong_start]}).stderr
