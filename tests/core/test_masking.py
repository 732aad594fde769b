import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import loopledger
from loopledger.ledger.masking import mask
from tests.support import read_tree

# Built from parts, so that no scanner takes this file for a leak.
TOKENS = [
    "AKIA" + "Q7" * 8,
    "AIza" + "x" * 35,
    "ghp_" + "a1" * 18,
    "github_pat_" + "b2" * 30,
    "glpat-" + "c3" * 10,
    "xoxb-" + "1234-" + "d4" * 8,
    "sk_live_" + "e5" * 12,
    "sk-ant-" + "api03-" + "f6" * 20,
    "npm_" + "g7" * 18,
    "ASIA" + "R2" * 8,
    "ya29." + "h8" * 20,
    *(f"gh{letter}_" + "i9" * 18 for letter in "ousr"),
    "sk-proj-" + "j0" * 20,
    "pypi-AgE" + "k1" * 30,
    "hf_" + "Lm" * 17,
]
BODY = ["MIIEvQIBADANBgkqhkiG9w0B" + "k/+A" * 10, "Z" * 64, "c2hvcnQ="]
BLOCK = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", *BODY, "-----END RSA PRIVATE KEY-----"])


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_is_masked_and_its_neighbours_stay(token):
    assert mask(f"use {token} here".encode()) == (b"use [masked] here", 1)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("aws_secret_access_key = {}", "wJ/+" * 10),
        ("AWS_SECRET_ACCESS_KEY={}", "wJ/+" * 10),
        ("SecretAccessKey: {}", "wJ/+" * 10),
        ("AccountKey={};", "Ab/+" * 21 + "Cd=="),
        ("PRIVATE+KEY+{}", "example.org+0123abcd+" + "Qr/s" * 11),
        ("postgresql://app:{}@db/shop", "hunter2"),
    ],
)
def test_a_secret_known_by_its_label(text, secret):
    assert mask(text.format(secret).encode()) == (text.format("[masked]").encode(), 1)


@pytest.mark.parametrize("wrap", [str, json.dumps, lambda text: text.replace("\n", "\r\n    ")])
def test_a_key_block_is_masked_and_keeps_its_lines(wrap):
    written = wrap(f"before\n{BLOCK}\nafter").encode()
    masked, count = mask(written)
    assert count == 1
    assert not any(line.encode() in masked for line in BODY)
    assert (masked.count(b"\n"), masked.count(b"\\n")) == (
        written.count(b"\n"),
        written.count(b"\\n"),
    )


def test_a_mention_of_a_key_block_swallows_no_finding():
    text = b"Logs hold -----BEGIN PRIVATE KEY-----\n\n- P0 Key is logged\n-----END PRIVATE KEY-----"
    assert mask(text) == (text, 0)


@given(st.lists(st.sampled_from([*TOKENS, BLOCK, "\n", "\\", '"', "\r", "pm_" + "h" * 36, " "])))
def test_masked_json_is_json_and_masking_again_changes_nothing(parts):
    masked, _ = mask(json.dumps({"text": "".join(parts), "next": 1}).encode())
    assert json.loads(masked)["next"] == 1
    assert mask(masked) == (masked, 0)


@pytest.mark.parametrize("keep", [False, True])
def test_nothing_unmasked_is_stored_unless_asked(ledger, tmp_path, keep):
    loopledger.start(ledger, "research", "r", {"topic": "t"})
    record = {"type": "note", "text": TOKENS[2]}
    receipt = loopledger.append(ledger, "r", record, narrative=TOKENS[2], keep_secrets=keep)
    loopledger.pause(ledger, "r")
    with pytest.raises(loopledger.Refused):
        loopledger.append(ledger, "r", record, keep_secrets=keep)
    assert receipt["masked"] == (0 if keep else 2)
    assert any(TOKENS[2].encode() in content for content in read_tree(tmp_path).values()) == keep
