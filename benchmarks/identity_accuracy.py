"""How well findings are matched, on model-labelled pairs, beside matching by an exact key.

    python benchmarks/identity_accuracy.py CORPUS [--list]

CORPUS holds `deep-loop/` and `sarif/`. `identity_labels.tsv` names each finding by its run, the
file and line that report it, and the run's own id for it. `--list` prints the pairs got wrong.
"""

import argparse
import csv
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import msgspec

import loopledger
from loopledger.reading.findings import findings
from loopledger.reducers.findings import Finding
from loopledger.reducers.identity.clusters import cluster
from loopledger.reducers.identity.features import features_of
from loopledger.reducers.identity.objections import objection
from loopledger.reducers.identity.scores import JOIN_FROM, RELATED_FROM, Scores, are_adjacent

LABELS = Path(__file__).with_name("identity_labels.tsv")


class Labelled(NamedTuple):
    """What becomes of the pair by its score among the findings of the two whole runs."""

    same: bool
    origin: str
    pair: tuple[Finding, Finding]
    is_joined: bool
    is_related: bool


def read_run(path: Path) -> list[Finding]:
    with tempfile.TemporaryDirectory() as folder, loopledger.Ledger(f"{folder}/ledger") as ledger:
        loopledger.import_paths(ledger, path)
        return msgspec.convert(findings(ledger, status=()), list[Finding])


def find(listed: Sequence[Finding], path: str, line: str, alias: str) -> Finding | None:
    named = [one for one in listed if alias == "-" or alias in one.aliases]
    there = [
        one for one in named if any((s.path, s.line) == (path, int(line)) for s in one.sources)
    ]
    fitting = there or named
    return fitting[0] if len(fitting) == 1 else None


def sides(row: Mapping[str, str], runs: Mapping[str, Sequence[Finding]]) -> list[Finding | None]:
    return [
        find(runs[row[f"run_{s}"]], row[f"path_{s}"], row[f"line_{s}"], row[f"alias_{s}"])
        for s in "ab"
    ]


def labelled_pairs(
    rows: Sequence[Mapping[str, str]], runs: Mapping[str, Sequence[Finding]]
) -> Iterator[Labelled]:
    """Leaves out a pair unless the reader lists it as two findings."""
    for row in rows:
        a, b = sides(row, runs)
        if a and b and a is not b:
            fate = fate_of(a, runs[row["run_a"]], b, runs[row["run_b"]])
            yield Labelled(row["label"] == "same", origin_of(row), (a, b), *fate)


def origin_of(row: Mapping[str, str]) -> str:
    if row["run_a"] == row["run_b"]:
        return "within one run"
    return "Ruff against Bandit" if row["run_a"].startswith("sarif/") else "two reviews"


def fate_of(
    a: Finding, run_a: Sequence[Finding], b: Finding, run_b: Sequence[Finding]
) -> tuple[bool, bool]:
    """Whether joined, and whether related. One run is dealt out to two lineages."""
    if run_a is run_b:
        rest = [one for one in run_a if one is not a and one is not b]
        run_a, run_b = [a, *rest[::2]], [b, *rest[1::2]]
    features = features_of([*run_a, *run_b])
    first, second = run_a.index(a), len(run_a) + run_b.index(b)
    ranked = Scores(features, "a" * len(run_a) + "b" * len(run_b)).ranked
    score = next((pair[2] for pair in ranked if pair[:2] == (first, second)), 0)
    two = features[first], features[second]
    return score >= JOIN_FROM and not objection(*two), score >= RELATED_FROM or are_adjacent(*two)


def has_one_key(pair: Sequence[Finding]) -> bool:
    return len({(one.title.casefold().rstrip("."), one.file, one.line) for one in pair}) == 1


METHODS: dict[str, Callable[[Labelled], bool]] = {
    "joined": lambda one: one.is_joined,
    "joined or related": lambda one: one.is_joined or one.is_related,
    "joined, if alone": lambda one: bool(cluster(one.pair, "ab").joined),
    "exact key": lambda one: has_one_key(one.pair),
}


def score(pairs: Sequence[Labelled], matches: Callable[[Labelled], bool]) -> str:
    counts = Counter((one.same, matches(one)) for one in pairs)
    right, wrong, missed = counts[True, True], counts[False, True], counts[True, False]
    precision = f"{right / (right + wrong):.2f}" if right + wrong else "-"
    return f"precision {precision} ({wrong} false), recall {right / (right + missed):.2f} ({right})"


def whole_merges(
    corpus: Path, runs: Mapping[str, Sequence[Finding]]
) -> Iterator[tuple[Finding, Finding]]:
    """Every join made when two runs of one target are merged whole."""
    with (corpus / "deep-loop/lineages.tsv").open(encoding="utf-8") as file:
        targets = [row["packets"].split() for row in csv.DictReader(file, delimiter="\t")]
    named = {tuple(f"deep-loop/{p}" for p in two) for t in targets for two in combinations(t, 2)}
    for names in (*sorted(named), ("sarif/ruff.sarif", "sarif/bandit.sarif")):
        a, b = (runs.get(name) or read_run(corpus / name) for name in names)
        both = [*a, *b]
        for join in cluster(both, "a" * len(a) + "b" * len(b)).joined:
            yield both[join.first], both[join.second]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--list", action="store_true")
    given = parser.parse_args()
    with LABELS.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    names = {row[key] for row in rows for key in ("run_a", "run_b")}
    runs = {name: read_run(given.corpus / name) for name in names}
    pairs = list(labelled_pairs(rows, runs))
    print(f"{len(pairs)} of {len(rows)} labelled pairs are read as two findings")
    folded = Counter(row["label"] for row in rows if (ab := sides(row, runs))[0] and ab[0] is ab[1])
    print("read as one finding before any merge:", dict(folded))
    for name in ("all", *sorted({p.origin for p in pairs})):
        subset = [one for one in pairs if name in ("all", one.origin)]
        print(f"{name}: {len(subset)} pairs, {sum(one.same for one in subset)} the same defect")
        for method, matches in METHODS.items():
            print(f"  {method:<18} {score(subset, matches)}")

    labels = {frozenset(one.pair): "same" if one.same else "different" for one in pairs}
    joins = [
        (labels.get(frozenset(pair), "copies" if has_one_key(pair) else "unlabelled"), pair)
        for pair in whole_merges(given.corpus, runs)
    ]
    print("joins in whole merges:", dict(Counter(label for label, _ in joins)))
    listed = [("missed", p.pair) for p in pairs if p.same and not p.is_joined]
    listed += [("false", p.pair) for p in pairs if p.is_joined and not p.same]
    listed += [join for join in joins if join[0] == "unlabelled"]
    for note, (a, b) in listed if given.list else ():
        print(f"{note}:\n  {a.title}\n  {b.title}")


if __name__ == "__main__":
    main()
