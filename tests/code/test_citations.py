"""Citations as people write them, and files as repositories hold them."""

import os

import loopledger
from loopledger.driving.advising import advice
from tests.code.support import CART, finding


def assert_placed(repo, cases, **settings):
    """Each case is a `file`, or that and a `snippet`, with the start of (state, path, line)."""
    given = [case if isinstance(case, tuple) else (case, None) for case in cases]
    found = [finding(f"F{n}", file, snippet=quote) for n, (file, quote) in enumerate(given)]
    repo.review(*found, **settings)
    places = repo.places()
    assert {c: places[f"F{n}"][: len(cases[c])] for n, c in enumerate(cases)} == cases


def test_paths(repo):
    repo.write({"dist/bundle.js": "x\n", "shop/app/src/main/Pay.kt": "fun pay()\n"})
    cart, pay = ("found", "shop/cart.py", 4), ("found", "shop/app/src/main/Pay.kt", 1)
    alike = ("cart.py", "./shop/cart.py", "shop\\cart.py", "b/shop/cart.py", "Shop/Cart.py")
    absolute = (f"{repo.folder}/shop/cart.py", "/ci/work/shop/cart.py")
    vague = ("shop/*.py", "shop/api/", "shop/api", "/etc/hosts.txt:1", "../other/x.py:1", "N/A")
    assert_placed(
        repo,
        {f"{path}:4": cart for path in (*alike, *absolute)}
        | dict.fromkeys(("shop/.../Pay.kt:1", "…/main/Pay.kt:1", "main/Pay.kt:1"), pay)
        | dict.fromkeys((*vague, "Cart.total", "bundle.js:1", "shop/Pay.kt:1"), ("unchecked",))
        | dict.fromkeys(("shop/auth.py:1", "auth.py", "tools/cart.py:4"), ("file_missing",))
        | {
            "shop/cart.py#L4": cart[:2],
            "util.py:1": ("ambiguous",),
            "util.py:3": ("found", "shop/web/util.py", 3),
            "shop/cart.py:59-999": ("found", "shop/cart.py", 59),
            "shop/cart.py:99": ("line_missing",),
        },
    )


def test_quotes(repo):
    at = "shop/cart.py"
    assert_placed(
        repo,
        {
            (f"{at}:8", "return  cart.price*3"): ("found", at, 8),
            (f"{at}:5", "def rule_4(cart):"): ("found", at, 9),
            (f"{at}:9", "```py\ndef rule_4(...):\n  ...\ndef rule_9\n```"): ("found", at, 9),
            (f"{at}:11", "11 | def rule_5(cart):  # never called"): ("found", at, 11),
            (at, "def rule_20(cart)"): ("found", at, 41),
            (f"{at}:2", "def rule_25(cart):"): ("quote_missing",),
            (f"{at}:3", "def rule_1(cart):\n    eval(cart.note)"): ("quote_missing",),
            ("util.py:1", "A = 1"): ("found", "shop/api/util.py", 1),
        },
    )


def test_odd_files(repo):
    names = ["shop/my very long name.py", "shop/-rf.py", "shop/new\nline.py", "shop/(a)/[id].tsx"]
    repo.write(dict.fromkeys([*names, os.fsdecode(b"shop/caf\xe9.py")], "x = 1\n"))
    repo.write({"shop/logo.png": b"\x89PNG\0", "shop/dos.py": "a = 1\r\nb = 2\r\n"})
    repo.write({"shop/big.csv": "pointer\n", ".gitattributes": "*.csv filter=lfs\n"})
    for link, target in {"lib": "shop", "shop/out.py": "/etc/hosts", "shop/o.py": "o.py"}.items():
        (repo.folder / link).symlink_to(target)
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/sub")
    (repo.folder / "vendor/sub").mkdir(parents=True)
    unchecked = ("shop/logo.png:9", "shop/out.py:9", "shop/o.py:1", "vendor/sub/a.py:1")
    assert_placed(
        repo,
        {f"{name}:1": ("found", name, 1) for name in names}
        | dict.fromkeys((*unchecked, "shop/big.csv:50", "shop/caf\ufffd.py:1"), ("unchecked",))
        | {
            "lib/cart.py:4": ("found", "shop/cart.py", 4),
            ("shop/dos.py:1-2", "a = 1\nb = 2"): ("found", "shop/dos.py", 1),
        },
    )


def test_code_that_the_branch_removed_is_no_false_citation(repo):
    repo.git("switch", "-c", "work")
    repo.git("rm", "shop/api/util.py")
    repo.commit({"shop/cart.py": CART[: CART.index("def rule_2(")]})
    removed = ("shop/api/util.py:1", ("shop/cart.py:41", "def rule_20"))
    cases = dict.fromkeys(removed, ("unchecked",)) | {"shop/cart.py:99": ("line_missing",)}
    assert_placed(repo, cases, base="main")


def test_cited_lines_are_masked_and_bounded(repo):
    token = "ghp_" + "a1" * 20
    repo.write({"shop/keys.py": f'KEY = "{token}"\n' + "x" * 50_000})
    repo.review(finding("F1", "keys.py:1", snippet=f'KEY = "{token}"'), finding("F2", "keys.py:2"))
    code = repo.code()
    assert (code["F1"]["state"], code["F1"]["text"]) == ("found", 'KEY = "[masked]"')
    assert len(code["F2"]["text"]) < 1100


def test_the_agent_is_told_what_to_correct_and_can(repo):
    repo.start(resource_map=["shop/cart.py", "shop/gone.py"])
    wrong = finding("F1", "shop/kart.py:4")
    receipt = repo.append(1, wrong, filesReviewed=["cart.py", "shop/gone.py"])
    assert "F1 cites shop/kart.py:4" in receipt["warnings"][0]
    assert "shop/gone.py" in receipt["warnings"][1]
    facts = advice(loopledger.read(repo.ledger, "r"))["facts"]
    assert facts["citations_to_correct"][0]["file"] == "shop/kart.py:4"
    assert facts["files_not_there"] == ["shop/gone.py"]
    uncovered = repo.status()["coverage"]["uncovered"]
    assert "file:shop/gone.py" in uncovered
    assert "file:shop/cart.py" not in uncovered
    assert repo.flags("citation_false") == ["critical", "warning"]

    assert "warnings" not in repo.append(2, wrong | {"file": "shop/cart.py:4", "refines": "F1"})
    assert repo.places() == {"F1": ("found", "shop/cart.py", 4)}
    assert repo.flags("citation_false") == ["warning"]


def test_the_scope_gate_goes_by_the_resolved_path(repo):
    def passes(run, file, target="shop"):
        repo.review(finding("F1", file, "P2"), run=run, target=target)
        gates = loopledger.close(repo.ledger, run)["terminal_gates"]
        return next(gate["passed"] for gate in gates if gate["name"] == "scope")

    assert passes("partial", "api/util.py:1")
    assert passes("untied", "cart.py:1", "elsewhere")
    assert not passes("outside", "build.py:1")


def test_lines_are_read_from_an_anchor_or_from_words(repo):
    repo.review(finding("F1", "shop/cart.py#L4-L6"), finding("F2", "cart.py (line 40)"))
    assert repo.places() == {
        "F1": ("found", "shop/cart.py", 4),
        "F2": ("found", "shop/cart.py", 40),
    }
