"""Lays out packages as an installer does, so that their entry points are found."""

import tomllib

from tests.support import ROOT, write_tree

EXAMPLE = ROOT / "examples/eval-sweep"


def install(site, package, source, **kinds):
    points = "".join(f"{name} = {value}\n" for name, value in kinds.items())
    files = {
        f"{package}.py": source,
        f"{package}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n",
        f"{package}-1.dist-info/entry_points.txt": f"[loopledger.kinds]\n{points}",
    }
    return write_tree(site, files)


def install_project(site, pyproject, source):
    kinds = tomllib.loads(pyproject)["project"]["entry-points"]["loopledger.kinds"]
    (package,) = {value.partition(":")[0] for value in kinds.values()}
    return install(site, package, source, **kinds)


def install_example(site):
    texts = ((EXAMPLE / name).read_text("utf-8") for name in ("pyproject.toml", "eval_sweep.py"))
    return install_project(site, *texts)


def score(case, passed=True):
    return {"type": "score", "case": case, "passed": passed}
