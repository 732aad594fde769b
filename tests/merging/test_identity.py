import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopledger.reducers.findings import Finding
from loopledger.reducers.identity.candidates import candidate_pairs
from loopledger.reducers.identity.clusters import cluster
from loopledger.reducers.identity.diff import follow
from loopledger.reducers.identity.features import features_of
from loopledger.reducers.identity.objections import objection
from loopledger.reducers.identity.scores import Scores


def found(title, where="app/db.py:10", **more):
    file, _, line = where.partition(":")
    line = int(line) if line else None
    return Finding(id="", severity="P1", title=title, file=file or None, line=line, **more)


def groups(*findings):
    return cluster(findings, [str(number) for number in range(len(findings))]).groups


SAME = [
    (found("Query is built by concatenation"), found("query is built by  concatenation.")),
    (found("Retry has no upper bound"), found("Retry has no upper limit", "./db.py:10")),
    (
        found("SQL injection in `find_order` through string concatenation"),
        found("findOrder concatenates strings into its SQL, allowing injection", "app\\db.py:12"),
    ),
    (
        found("Session cookie lacks the Secure flag"),
        found("Secure flag is not set on the session cookie"),
    ),
    (
        found("Password is written to the debug log"),
        found("Debug log exposes the user's password", "app/db.py:11"),
    ),
    (
        found("Weak hash: MD5", rule="B324"),
        found("Probable use of insecure hash functions in `hashlib`: `md5`", rule="S324"),
    ),
    (
        found("Use of `assert` detected", rule="S101"),
        found("Use of assert detected. It is removed from optimised byte code.", rule="B101"),
    ),
    (found("The price isn't validated"), found("The price is not validated")),
    (found("app/db.py:10 never closes its cursor"), found("The cursor is never closed")),
    (found("The changelog omits this release", ""), found("The changelog omits this release", "")),
]
APART = [
    (found("`os` imported but unused"), found("`sys` imported but unused")),
    (found("Cookie lacks the Secure flag"), found("Cookie lacks the HttpOnly flag")),
    (found("The price is not validated"), found("The quantity is not validated")),
    (found("The token is logged"), found("The token is not logged")),
    (found("Query is built by concatenation"), found("Query result is never closed")),
    (
        found("SQL injection via `name` parameter"),
        found("Missing length check on `name` parameter"),
    ),
    (
        found("SQL injection in the search query builder"),
        found("Search query builder has no limit"),
    ),
    (found("Missing null check"), found("Missing null check", "app/db.py:200")),
    (found("Missing null check"), found("Missing null check", "lib/db.py:10")),
    (found("Use of eval", rule="B307"), found("Use of eval", "app/db.py:11", rule="B307")),
    (found("Bare `except`", rule="E722"), found("Try, Except, Pass detected.", rule="B110")),
    (
        found("Module level import not at top of file", rule="E402"),
        found("A FTP-related module is being imported.", rule="B402"),
    ),
    (found("Package: lodash", rule="CVE-2021-1"), found("Package: lodash", rule="CVE-2020-2")),
    (found("F002", aliases=("F002",)), found("F002", aliases=("F002",))),
    (found("The link to docs/a.md is broken"), found("The link to docs/b.md is broken")),
    (found("The order cache is shared"), found("The order cache isn't shared")),
    (found("Stock is read before the lock"), found("Stock is read after the lock")),
    (found("Redis is faster than the disk", ""), found("The disk is faster than Redis", "")),
    (found("Cart imports checkout"), found("Checkout imports cart")),
    (found("Result of `write` is ignored"), found("Result of `write` is ignored", "app/db.py:200")),
    (found("REQ-24 has no test in the suite"), found("The suite has no test for REQ-25")),
]


@pytest.mark.parametrize(("a", "b"), SAME, ids=lambda finding: finding.title)
def test_one_defect_in_two_wordings_is_joined(a, b):
    assert groups(a, b) == [[0, 1]]


@pytest.mark.parametrize(("a", "b"), APART, ids=lambda finding: finding.title)
def test_two_defects_stay_two(a, b):
    assert groups(a, b) == [[0], [1]]


TIMEOUT = found(
    "Worker timeout returns before the child process has exited",
    "jobs/pool.py:71",
    description="jobs/pool.py:71-80 sends SIGTERM and returns at once; a child that ignores the "
    "signal keeps running and holds its slot. tests/test_pool.py:40 only checks the error.",
)


def test_descriptions_join_what_titles_alone_would_not():
    other = found(
        "A hung child survives the pool's timeout",
        "jobs/pool.py:76",
        description="After SIGTERM at jobs/pool.py:76 nothing waits for the exit, so a process "
        "that ignores the signal is left running in its slot. See tests/test_pool.py:41.",
    )
    assert groups(TIMEOUT, other) == [[0, 1]]
    assert groups(*(found(f.title, "jobs/pool.py:71") for f in (TIMEOUT, other))) == [[0], [1]]


def test_descriptions_part_what_has_only_a_subject_in_common():
    other = found(
        "Worker timeout of the child process is hard-coded",
        "jobs/pool.py:71",
        description="Thirty seconds is written inline, and operators with slow imports have no "
        "setting, flag or environment variable by which to raise that value in production.",
    )
    assert groups(TIMEOUT, other) == [[0], [1]]


def test_a_vague_title_on_one_line_joins_only_descriptions_that_agree():
    price = (
        "A negative price sent by a client reaches the charge call and credits the buyer's card."
    )
    coupon = (
        "Expired coupon codes pass, since nothing compares their end date with today's clock time."
    )
    a, b, c = (found("Missing validation", description=text) for text in (price, coupon, price))
    assert groups(a, b, c) == [[0, 2], [1]]


def test_an_equal_path_beats_one_that_only_ends_alike():
    listed = [found("Missing docstring", f"{folder}__init__.py:1") for folder in ("", "b/", "b/")]
    assert cluster(listed, "aab").groups == [[0], [1, 2]]


def test_another_rule_under_the_same_message_is_a_new_finding():
    before, after = ([found("Package: lodash", rule=rule)] for rule in ("CVE-2020-2", "CVE-2021-1"))
    assert follow(before, after) == {}


def test_a_doubtful_pair_is_shown_with_its_reason():
    (pair,) = cluster(APART[1], "ab").related
    assert "same line" in pair.why
    assert "titles differ" in pair.why


@pytest.mark.parametrize("where", ["db.py:10", "db.py:11", "db.py:9"])
def test_findings_on_adjacent_lines_are_related_whatever_they_say(where):
    others = [found(title, where) for title in ("a", "b", "c", "d", "e", "f", "Whoever runs code")]
    clustering = cluster([found("Session data is unpickled"), *others], "a" + "b" * len(others))
    assert [pair.second for pair in clustering.related] == [1, 2, 3, 4, 5, 6, 7]


def test_one_rule_on_many_lines_is_no_page_of_look_alikes():
    ruff = [found("Use of `assert` detected", f"t.py:{n}", rule="S101") for n in range(1, 31)]
    bandit = [found("Use of assert detected.", f"t.py:{n}", rule="B101") for n in range(1, 21)]
    clustering = cluster([*ruff, *bandit], "a" * 30 + "b" * 20)
    assert [(pair.first, pair.second - 30) for pair in clustering.joined] == [
        (n, n) for n in range(20)
    ]
    assert (len(clustering.related), clustering.unsettled) == (1, [])


def test_a_join_names_the_words_behind_it():
    (pair,) = cluster(SAME[2], "ab").joined
    assert pair.by == "rule"
    assert pair.why.startswith("nearby lines; both say find_order, ")


def test_two_denials_are_not_given_as_words_in_common():
    (pair,) = cluster(
        [found("Handle is never closed"), found("Opened without a guard")], "ab"
    ).related
    assert pair.why == "same line; the titles differ; but the texts share too few words"


@given(st.permutations(range(2 * len(SAME))))
def test_the_order_of_the_findings_changes_no_score(order):
    listed, owners = [one for pair in SAME for one in pair], "ab" * len(SAME)

    def scored(order):
        scores = Scores(features_of([listed[i] for i in order]), [owners[i] for i in order])
        return {frozenset((order[a], order[b])): score for a, b, score in scores.ranked}

    assert scored(order) == scored(range(len(listed)))


def test_a_vague_finding_does_not_unite_two_defects():
    secure, http_only = APART[1]
    vague = found("Cookie lacks a flag")
    assert groups(secure, vague) == groups(http_only, vague) == [[0, 1]]
    assert not any({0, 2} <= set(group) for group in groups(secure, vague, http_only))


def test_copies_pair_off_one_to_one_however_many_there_are():
    copies = [found("Line too long")] * 40
    clustering = cluster(copies, ["a"] * 20 + ["b"] * 20)
    assert clustering.groups == [[index, index + 20] for index in range(20)]


@pytest.mark.parametrize("where", ["app.py:1", "app.py", "app.py:{}"])
def test_comparisons_grow_with_the_findings_when_they_share_a_file(where):
    def pairs(count):
        listed = [found(f"Value v{n} is unchecked", where.format(n + 1)) for n in range(count)]
        owners = ["a"] * count + ["b"] * count
        return len(set(candidate_pairs(features_of(listed * 2), owners)))

    assert 1000 <= pairs(1000) <= 12 * pairs(100)


anything = st.builds(
    found,
    st.text(max_size=30) | st.text("ab `/.:\\-_1", max_size=20),
    st.sampled_from(["", "a.py", "a.py:1", "a.py:5", "/:3", "b/a.py:1"]),
    description=st.text(max_size=30),
)


@given(anything, anything)
def test_any_two_findings_compare_alike_from_either_side(a, b):
    first, second = features_of([a, b])
    assert objection(first, second) == objection(second, first)
    assert Scores([first, second], "ab").ranked == Scores([second, first], "ab").ranked


@given(st.lists(anything, max_size=8))
def test_every_finding_persists_in_a_copy_of_its_run(findings):
    assert follow(findings, findings) == {n: (n, "rule") for n in range(len(findings))}


def test_a_long_account_of_shared_context_joins_nothing():
    context = " ".join(f"The handler calls step_{number} next." for number in range(50))
    titles = ("Refund accepts a negative amount", "Refund leaks the card number")
    assert len(groups(*(found(t, description=f"{t}. " * 14 + context) for t in titles))) == 2
