"""How well the comments of several review tools on one pull request are joined.

    python benchmarks/identity_reviewers.py CASES.jsonl

Each line has `findings`, each with a `lineage`, a `title`, the `group` of its defect if known, and
the groups that it is `unsure` of. Every third line is held out. The judge here answers from the
labels, so its figure is a ceiling: it measures which pairs are asked, and no model.
"""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

from loopledger.reducers.findings import Finding
from loopledger.reducers.identity.clusters import Constraint, cluster

BATCH = 20
Comment = dict[str, Any]


def label(a: Comment, b: Comment) -> bool | None:
    """None for a pair that is not scored."""
    if a["lineage"] == b["lineage"] or a["group"] is b["group"] is None:
        return None
    is_unsure = a["group"] in b.get("unsure", ()) or b["group"] in a.get("unsure", ())
    return True if a["group"] == b["group"] else None if is_unsure else False


def merge(comments: Sequence[Comment], judged: bool) -> tuple[list[list[int]], int]:
    """The groups, and the number of questions asked."""
    findings = [Finding(id="", severity="P2", title=one["title"]) for one in comments]
    owners, answers = [one["lineage"] for one in comments], list[Constraint]()
    while True:
        clustering = cluster(findings, owners, sorted(answers, key=lambda one: one.together))
        if not (judged and clustering.unsettled):
            return clustering.groups, len(answers)
        for a, b, _ in clustering.unsettled[:BATCH]:
            same = label(comments[a], comments[b]) is True
            answers.append(Constraint(same, [[a], [b]], "as labelled", "judge"))


def measure(cases: Sequence[Sequence[Comment]], judged: bool = False) -> str:
    pairs, asked = Counter[tuple[bool | None, bool]](), 0
    for comments in cases:
        groups, questions = merge(comments, judged)
        asked += questions
        home = {index: group[0] for group in groups for index in group}
        for a, b in combinations(range(len(comments)), 2):
            pairs[label(comments[a], comments[b]), home[a] == home[b]] += 1
    right, wrong, missed = pairs[True, True], pairs[False, True], pairs[True, False]
    cost = f", {asked / sum(map(len, cases)):.1f} questions a finding" if judged else ""
    precision, recall = right / (right + wrong), right / (right + missed)
    return f"precision {precision:.2f}, recall {recall:.2f} of {right + missed}{cost}"


def two_at_a_time(cases: Sequence[Sequence[Comment]]) -> list[list[Comment]]:
    return [
        [one for one in comments if one["lineage"] in two]
        for comments in cases
        for two in pairwise(sorted({one["lineage"] for one in comments}))
    ]


def main() -> None:
    lines = Path(sys.argv[1]).read_text("utf-8").splitlines()
    cases = [json.loads(line)["findings"] for line in lines]
    tuning = [case for number, case in enumerate(cases, 1) if number % 3]
    for name, part in (("tuning", tuning), ("held out", cases[2::3])):
        print(f"{name}: {len(part)} pull requests")
        print("  no judge:", measure(part))
        print("  no judge, two lineages at a time:", measure(two_at_a_time(part)))
        print("  a judge that answers from the labels:", measure(part, judged=True))


if __name__ == "__main__":
    main()
