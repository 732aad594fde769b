"""A task tree: its status, checkpoint, self-check table and audit trail."""

import json
import re
from collections.abc import Iterator

from loopledger.projections import markdown
from loopledger.projections.document import Block, Bullets, Document, Facts, Section, Table
from loopledger.projections.text import next_text
from loopledger.reducers.task import model
from loopledger.reducers.task.records import AXES
from loopledger.reducers.task.tree import MARKS

_COLUMNS = "ID|Parent|Goal|Input|Constraints|Output format|Verification|Priority"
# YAML reads these as line breaks, or not at all, unless they are escaped.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]")


def summary(view: model.TaskView) -> Document:
    facts = [
        ("Requirement", view.requirement),
        ("State", f"{view.state}, phase {view.phase}"),
        ("Verdict", view.verdict or "none yet"),
        ("Next", next_text(view.next)),
        ("Limits", f"{_counters(view)} · tokens: {_spent(view.limits.tokens)}"),
    ]
    if view.flags:
        facts.append(("Audit", f"{len(view.flags)} to read with loopledger audit"))
    rows = [
        (f"{'· ' * (n.level - 1)}{n.id}{' ⚠' * n.high_risk}", _status_label(n), n.priority, n.goal)
        for n in view.nodes
    ]
    tree = Table(("Node", "Status", "Priority", "Goal"), rows, "No plan yet.")
    return Document(f"Task {view.run}", [Facts(facts), Section("Tree", [tree]), *_card(view)])


def files(view: model.TaskView) -> dict[str, str]:
    overview = summary(view)
    conclusions = [" | ".join(cells) for cells in _conclusion_cells(view)]
    dashboard = [*overview.blocks, Section("Node conclusions", [Bullets(conclusions)])]
    return {
        "dashboard.md": markdown.render(Document(overview.title, dashboard)),
        "checkpoint.md": _checkpoint(view),
        "self-check.md": markdown.render(_self_check(view)),
        "task-trail.md": markdown.render(Document(f"Audit trail of {view.run}", _trail(view))),
    }


def _status(node: model.NodeView) -> str:
    return f"{MARKS[node.status]} {node.status}"


def _status_label(node: model.NodeView) -> str:
    if node.status == "done" and not node.is_verified:
        return "done, unverified"
    basis = node.conclusion.basis if node.conclusion and node.is_verified else ""
    return f"{_status(node)}, {basis}" if basis else _status(node)


def _spent(limit: model.Limit) -> str:
    return f"{'unknown' if limit.spent is None else limit.spent}/{limit.limit}"


def _counters(view: model.TaskView) -> str:
    limits = view.limits
    retries = ", ".join(f"{node} → {limit.spent}" for node, limit in limits.retries.items())
    return (
        f"replan: {_spent(limits.replans)} · probes: {_spent(limits.probes)} · "
        f"retries: {retries or 'none'}"
    )


def _card(view: model.TaskView) -> Iterator[Section]:
    if card := view.recovery:
        facts = [
            ("Reason", card.reason),
            ("Breakpoint", card.breakpoint),
            ("Completed branches", ", ".join(card.completed_branches) or "none"),
            ("Next step", card.next_step),
            ("Required inputs", "; ".join(card.required_inputs) or "none"),
            ("Checkpoint", card.checkpoint),
            ("Resume", card.resume),
        ]
        yield Section("Recovery Card", [Facts(facts)])


def _conclusion_cells(view: model.TaskView) -> Iterator[tuple[str, str, str]]:
    found = [(node.id, node.conclusion) for node in view.nodes if node.conclusion]
    for node, one in sorted(found, key=lambda pair: (pair[1].source.seq, pair[1].source.line or 0)):
        yield f"[{node}] {one.text}", one.evidence, model.OUTCOME_MARKS[one.outcome]


def _trail(view: model.TaskView) -> list[Block]:
    return [
        Section(title, [Table(columns, [row.cells for row in view.trail[title]], "none")])
        for title, columns in model.TRAIL.items()
        if view.trail[title] or title != "Other"
    ]


def _self_check(view: model.TaskView) -> Document:
    delivery = view.delivery
    rows = [(axis, "not checked", "") for axis in AXES]
    blocks: list[Block] = []
    if delivery:
        rows = [
            (f"{'✅' if row.passed else '❌'} {row.item}", row.evidence, row.remedy)
            for row in delivery.self_check
        ]
        checks = [(name.capitalize(), text) for name, text in delivery.checks.items()]
        blocks = [Section("Delivery", [Facts([("Deliverable", delivery.deliverable), *checks])])]
    left = [f"{n.id} ({_status_label(n)}): {n.goal}" for n in view.nodes if not n.is_verified]
    return Document(
        f"Self-check of {view.run}",
        [
            f"Verdict: {view.verdict or 'none yet'}",
            Table(("Acceptance item", "Evidence", "Remedy"), rows),
            *blocks,
            Section("Unfinished", [Bullets(left, empty="none")]),
        ],
    )


def _checkpoint(view: model.TaskView) -> str:
    tree = Table(
        (*_COLUMNS.split("|"), "Status", "Risk", "Justification"),
        [
            (
                *(n.id, n.parent, n.goal, n.input, n.constraints, n.output, n.verification),
                *(n.priority, _status(n), f"⚠ {n.cites}" * n.high_risk, n.justification),
            )
            for n in view.nodes
        ],
        "none",
    )
    conclusions = (" | ".join(map(markdown.escape, cells)) for cells in _conclusion_cells(view))
    sections = {
        "Mining conclusions (P1a condensed)": "\n".join(_mining(view)),
        "Task tree": markdown.render_blocks([tree]),
        "Node conclusions": "\n".join(f"- {line}" for line in conclusions),
        "Counters": markdown.escape(_counters(view)),
        "Audit trail (running)": markdown.render_blocks(_trail(view), level=3),
    }
    body = "".join(f"\n## {title}\n\n{text or 'none'}\n" for title, text in sections.items())
    return f"---\n{_front_matter(view)}---\n\n# Dev-Deep State\n{body}"


def _mining(view: model.TaskView) -> Iterator[str]:
    for part, title in model.MINING_TITLES.items():
        if part in view.mining:
            yield f"- {title}:{'' if view.mining[part] else ' none'}"
            for number, row in enumerate(view.mining[part], 1):
                yield f"  {number}. {markdown.render_blocks(row.cells)}"


def _front_matter(view: model.TaskView) -> str:
    """`verdict` and `gate` are additions, for what `status` alone would overstate."""
    settings = view.settings
    fields = {
        "timestamp": view.timestamp,
        "slug": view.slug,
        "status": "stopped" if view.recovery else "completed" if view.verdict else "running",
        "flags": f"--retry={settings['retry']}{' --auto' * settings['auto']}",
        "budget": settings["budget"],
        "requirement": view.requirement,
        **({"verdict": view.verdict} if view.verdict else {}),
        **({"gate": "waiting"} if view.nodes and view.phase == "plan" else {}),
    }
    text = "".join(f"{key}: {json.dumps(v, ensure_ascii=False)}\n" for key, v in fields.items())
    return _NOT_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
