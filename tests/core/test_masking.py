import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loopledger
from loopledger.ledger.credentials import SHAPES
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
MORE_TOKENS = [
    *(f"sk-{kind}-" + "m2_-" * 30 for kind in ("svcacct", "admin")),
    "sk-" + "n3" * 10 + "T3Blb" + "kFJ" + "o4" * 10,
    "ghs_" + "12345_" + ".".join(["ey" + "J1" * 20] * 3),
    *(f"gl{kind}-" + "p5" * 10 for kind in ("dt", "rt", "ft", "ffct", "soat")),
    *(f"gl{kind}-" + "a6" * 32 for kind in ("imt", "agent", "oas", "ptt")),
    "glcbt-" + "64_" + "q7" * 10,
    "GR134" + "8941" + "r8" * 10,
    "xapp-" + "1-A0B1-2345-" + "c9" * 32,
    "xoxo-" + "1234-" + "s0" * 8,
    *(start + "T3" * 8 for start in ("ABIA", "ACCA", "A3TX")),
    "ABSK" + "u1+/" * 30 + "==",
    *(f"{kind}_" + "v2" * 5 for kind in ("sk_test", "rk_prod", "rk_live")),
    "whsec_" + "w3" * 16,
    "api_org_" + "Xy" * 17,
    ".".join(["ey" + "J4" * 10, "ey" + "J5" * 10, "z6-_" * 10]),
    "AGE-SECRET-" + "KEY-1" + "Q8" * 29,
    "GOCSPX-" + "b7" * 14,
    "ya29." + "c." + "d8" * 30,
    "1//0" + "e9" * 30,
]
RANDOM = "x9Tq" + "2LmZ" + "81bV"
BODY = ["MIIEvQIBADANBgkqhkiG9w0B" + "k/+A" * 10, "Z" * 64, "c2hvcnQ="]
BLOCK = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", *BODY, "-----END RSA PRIVATE KEY-----"])


@pytest.mark.parametrize("token", TOKENS + MORE_TOKENS)
def test_a_token_is_masked_and_its_neighbours_stay(token):
    assert mask(f"use {token} here".encode()) == (b"use [masked] here", 1)
    assert mask(json.dumps(f"use\n{token}").encode()) == (b'"use\\n[masked]"', 1)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("aws_secret_access_key = {}", "wJ/+" * 10),
        ("AWS_SECRET_ACCESS_KEY={}", "wJ/+" * 10),
        ("SecretAccessKey: {}", "wJ/+" * 10),
        ("AccountKey={};", "Ab/+" * 21 + "Cd=="),
        ("PRIVATE+KEY+{}", "example.org+0123abcd+" + "Qr/s" * 11),
        ("postgresql://app:{}@db/shop", "hunter2"),
        ("secretAccessKey: '{}'", "wJ/+" * 10),
        ("aws_session_token = {}", "Fw/+" * 40),
        ("https://hooks.slack" + ".com/services/{}", "T0123456/B0123456/" + "f0" * 13),
        ("postgresql+psycopg://app:{}@db/shop", "p@ss"),
        ("redis://:{}@cache:6379, or ask a@b.example", "1234"),
        ("jdbc:mysql://db/shop?user=app&password={}&ssl=true", "hunter2"),
        ("Server=db;Password={};", "hunter2"),
        ("host=db password={} dbname=shop", "hunter2"),
        ("DB_PASSWORD={}\nNEXT=1", "twelve-chars"),
        ("Set `API_TOKEN={}`.", RANDOM),
        ("(with APP_SECRET={}).", "k&9(é!=+$#%^z"),
        ("| MAIL_KEY={}|P0|", "SG." + RANDOM + "." + RANDOM),
        ('export DB_PASSWORD="{}" # and "more"', "correct horse, battery"),
        ("SECRET_KEY = '{}'", RANDOM),
        ('"API_KEY": "{}",', RANDOM),
        ("  DB_PASSWORD: {}", RANDOM),
        ("A=1\nexport DB_PASSWORD={}\nB=2", "p@ss;w,rd|" + RANDOM),
        ("A=1\nDB_PASSWORD={}\r\n", RANDOM + ";tail"),
        ('run with DB_PASSWORD="{}" set', "it's|" + RANDOM),
        ("postgresql://app@server:{}@db/shop", "hunter2"),
        ("amqp://app:{}@queue/shop", "wJ/+" * 4),
    ],
)
@pytest.mark.parametrize("wrap", [str, json.dumps])
def test_a_secret_known_by_its_label(text, secret, wrap):
    if wrap is json.dumps:
        secret = secret.replace("é", "e")
    written, due = (wrap(text.format(value)).encode() for value in (secret, "[masked]"))
    assert mask(written) == (due, 1)
    assert mask(due) == (due, 0)


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD=eleven-char",
        'API_KEY=os.environ["SHOP_API_KEY"]',
        "API_KEY=process.env.SHOP_API_KEY",
        "Client(API_KEY=load_credentials(path), TOKEN=self.session_token)",
        "TOKEN=${SHOP_DEPLOY_TOKEN} KEY=$(cat /run/key) SECRET=$SHOP_DEPLOY_SECRET",
        'TOKEN="${{ secrets.DEPLOY_TOKEN }}" KEY=<paste-your-key-here>',
        "if (env.API_KEY===expectedValue)",
        'CACHE_KEY = "shop.user-profile.v2"',
        "STORAGE_KEY = 'lastOpenedWorkspace'",
        "{META_KEY: subscription_id}, ID_KEY = 'shop/orderId'",
        "SECRET_KEY = settings_from_file2",
        "MISSING_TOKEN: authentication fails",
        "sorted(rows, key=operator.itemgetter)",
        "connect(user=user, password=password_from_vault)",
        "postgresql://app:${DB_PASSWORD}@db and f'amqp://{user}:{password}@{host}'",
        "http://localhost:3000?to=a@b.example and ssh://git@host:22/repo@main",
        "http://localhost:3000/Users/ada@home and docker://node:lts/slim@sha256",
        "task_test_connections, disk-admin-" + "panel-" * 12,
        "ACCA" + "GTTC" * 4,
        '{"API_KEY": 123456789012345, "list": ["KEY=", 123456789012345, "x"]}',
    ],
)
def test_ordinary_code_stays_readable(text):
    for written in (text.encode(), json.dumps(text).encode()):
        assert mask(written) == (written, 0)


def before_each_line(prefix):
    return lambda text: "\n".join(
        prefix.format(number) + line for number, line in enumerate(text.splitlines(), 8)
    )


@pytest.mark.parametrize(
    "wrap",
    [
        str,
        json.dumps,
        lambda text: text.replace("\n", "\r\n    "),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace("\n", '\\n" +\n  "'),
        lambda text: json.dumps(json.dumps(text)),
        lambda text: json.dumps(text.splitlines()),
        *map(before_each_line, ["-", "+", "> ", "# ", "{:>4}\t", "{}→", "keys/a.pem:{}:"]),
        lambda text: json.dumps(before_each_line("12:00:{} INFO worker ")(text)),
    ],
)
def test_a_key_block_is_masked_and_keeps_its_lines(wrap):
    written = wrap(f"before\n{BLOCK}\nafter").encode()
    masked, count = mask(written)
    assert count == 1
    assert b"before" in masked
    assert b"after" in masked
    assert not any(line.encode() in masked for line in BODY)
    assert (masked.count(b"\n"), masked.count(b"\\n")) == (
        written.count(b"\n"),
        written.count(b"\\n"),
    )


@pytest.mark.parametrize("prefix", ["", "-", "{}: ", "  {} | "])
def test_a_key_that_is_cut_short_is_masked_as_far_as_it_goes(prefix):
    key, blank = (
        before_each_line(prefix)("\n".join([BLOCK.split("\n")[0], *lines, "P0 Key is logged"]))
        for lines in (BODY[:2], ["[masked]"] * 2)
    )
    assert mask(key.encode()) == (blank.encode(), 1)


def test_a_mention_of_a_key_block_swallows_no_finding():
    text = b"Logs hold -----BEGIN PRIVATE KEY-----\n\n- P0 Key is logged\n-----END PRIVATE KEY-----"
    assert mask(text) == (text, 0)


@given(st.lists(st.sampled_from([*TOKENS, BLOCK, "\n", "\\", '"', "\r", "pm_" + "h" * 36, " "])))
def test_masked_json_is_json_and_masking_again_changes_nothing(parts):
    masked, _ = mask(json.dumps({"text": "".join(parts), "next": 1}).encode())
    assert json.loads(masked)["next"] == 1
    assert mask(masked) == (masked, 0)


PIECES = st.lists(
    st.sampled_from(
        [
            *MORE_TOKENS[::4],
            *BLOCK.splitlines(),
            *("KEY=", "KEY", "KEY: ", "://a:", "@", "&password=", "session_token", RANDOM),
            *"\n\\\"' /é",
        ]
    ),
    max_size=6,
).map("".join)


@settings(max_examples=300)
@given(st.lists(st.tuples(PIECES, PIECES | st.sampled_from([10**120, True, 1.5e300]))))
def test_masking_keeps_the_structure_of_any_json(pairs):
    for rows in ([list(pair) for pair in pairs], [dict([pair]) for pair in pairs]):
        written = json.dumps(rows, indent=1).encode()
        masked = mask(written)[0]
        assert list(map(len, json.loads(masked))) == list(map(len, rows))
        assert masked.count(b"\n") == written.count(b"\n")


def test_every_shape_has_a_sample_or_a_label():
    samples = " ".join(TOKENS + MORE_TOKENS).encode()
    unlabelled = [shape for shape in SHAPES if not re.compile(shape.pattern).groups]
    assert [shape.name for shape in unlabelled if not re.search(shape.pattern, samples)] == []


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
