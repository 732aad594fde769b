"""Reads an imported checkpoint, and flags it by the rules that would refuse a live record."""

import re
from collections import Counter
from itertools import pairwise
from typing import cast

from msgspec.structs import replace

from loopledger.reducers.history import History
from loopledger.reducers.markdown import Line
from loopledger.reducers.sources import Packet
from loopledger.reducers.task import checks, outline
from loopledger.reducers.task import records as r
from loopledger.reducers.task.checkpoint import cells_of, parse, plain, unbulleted, with_headers
from loopledger.reducers.task.model import PARTIAL, TRAIL, Conclusion, Outcome, TaskFacts, TrailRow
from loopledger.reducers.task.state import State, method_key, retries_spent
from loopledger.reducers.task.tree import NodeState, ready, unrooted
from loopledger.reducers.times import parse_time
from loopledger.reducers.view import Flag, Level

_PARTS = {
    "literal": "literal",
    "true goal": "goal",
    "goal": "goal",
    "implicit scope": "scope",
    "scope": "scope",
    "anti goal": "anti_goals",
    "ambiguit": "ambiguities",
    "understanding": "understanding",
}
_OUTCOMES: dict[str, Outcome] = {"✅": "passed", "⚠": "caveat", "❌": "failed"}
_CONCLUSION = re.compile(r"[*`]{0,2}\[([\w.\\-]{1,80})\][*`]{0,2}")
_BARE_CONCLUSION = re.compile(r"[*`]{0,2}([\w.-]{1,80})[*`]{0,2}:[*`]{0,2}")
_COUNT = r"[*` ]{0,4}[:=][*` ]{0,4}(\d{1,9})"
_RETRIES = re.compile(rf"(?<![\w.-])({r.NODE_ID}) ?(?:→|->|=>|=|:|×) ?(\d{{1,9}})\b")
_SUMMED = ("probes", "replans")


def read(history: History) -> TaskFacts:
    versions = [_Reader(packet).read() for packet in history.packets if packet.log in packet.files]
    latest = versions[-1]
    for before, after in pairwise(one for one in versions if not one.unreadable):
        latest.flags += _rewrite_flags(before, after)
    return latest


def _rewrite_flags(before: TaskFacts, after: TaskFacts) -> list[Flag]:
    """A checkpoint is rewritten at every node, but within a run its counters only rise."""
    old, new, sources = before.state, after.state, (before.source, after.source)
    if old.delivered:
        return []
    if before.requirement != after.requirement:
        message = f"An uncompleted checkpoint was overwritten. It was for: {before.requirement}"
        return [Flag("checkpoint_overwritten", "warning", message, sources)]
    counts = [(name, getattr(old, name), getattr(new, name)) for name in _SUMMED]
    counts += [(f"retries of {n}", k, new.retries.get(n, 0)) for n, k in old.retries.items()]
    found = [
        ("brakes_reset", f"A rewrite lowered the {name} from {was} to {now}")
        for name, was, now in counts
        if now < was
    ]
    found += [
        ("node_dropped", f"A rewrite removed {node} while it was {slot.status}")
        for node, slot in old.tree.items()
        if node not in new.tree and slot.status != "done"
    ]
    if new.budget > old.budget or new.retry > old.retry:
        found.append(("budget_extended", "A rewrite raised the token budget or the retry limit"))
    return [Flag(code, "warning", message, sources) for code, message in found]


def _labelled(text: str) -> tuple[str, str]:
    """The label that opens a line, in lower case, and what follows its colon."""
    label, _, rest = unbulleted(text).replace("：", ":", 1).partition(":")
    return label.strip("#*_ ").casefold().replace("-", " "), rest.removeprefix("**").strip()


def _is_none(text: str) -> bool:
    return text.strip("*_().| ").casefold() in ("", "none")


class _Reader:
    def __init__(self, packet: Packet) -> None:
        self._file = packet.files[packet.log]
        self._parsed = parse(self._file.lines if self._file.is_text else [])
        self._state = State()
        self._facts = TaskFacts(state=self._state, source=self._file.source(1))

    def read(self) -> TaskFacts:
        for line, problem in self._parsed.problems:
            self._flag("malformed_line", problem, line)
        if self._parsed.bad_front_matter:
            line, self._facts.unreadable = self._parsed.bad_front_matter
            self._flag("malformed_line", self._facts.unreadable, line)
        self._settings()
        self._mining()
        self._tree()
        self._conclusions()
        self._trail()
        self._counters()
        self._order()
        self._ending()
        return self._facts

    def _lines(self, section: str) -> list[Line]:
        return self._parsed.sections.get(section, [])

    def _flag(self, code: str, message: str, line: int | None, level: Level = "warning") -> None:
        self._facts.flags.append(Flag(code, level, message, (self._file.source(line or 1),)))

    def _doubt(self, code: str, message: str, line: int) -> None:
        self._facts.doubted = True
        self._flag(code, message, line, "critical")

    def _breach(self, breach: checks.Breach | None, line: int | None) -> None:
        if breach:
            self._flag(breach.rule, f"In this checkpoint, {breach.fault}", line)

    def _settings(self) -> None:
        fields, state, facts = self._parsed.fields, self._state, self._facts
        facts.requirement, facts.slug = fields.get("requirement", ""), fields.get("slug", "")
        facts.slug = facts.slug or self._file.path[:-3]
        facts.timestamp = fields.get("timestamp", "")
        flags = fields.get("flags", "")
        state.auto = "--auto" in flags.split()
        if retry := re.search(r"--retry[= ](\S{1,20})", flags):
            state.retry = r.retry_limit(retry[1])
        budget = fields.get("budget", "").replace(",", "").replace("_", "")
        if re.fullmatch(r"[0-9]{1,12}", budget):
            state.budget = r.token_limit(int(budget))
        if budget and budget != str(state.budget):
            message = f"The budget {budget[:20]} is out of range, so {state.budget} is used"
            self._flag("budget_off_scale", message, 1)
        if not facts.unreadable:
            self._check_time(facts.timestamp)

    def _check_time(self, claimed: str) -> None:
        time, recorded = parse_time(claimed), parse_time(self._file.events[-1].recorded_at)
        if time is None or time.form != "zoned":
            message = f"The timestamp {claimed[:40]!r} is not of the form YYYY-MM-DDTHH:MM:SSZ"
            self._flag("time_suspect", message, 1, "note")
        elif recorded and time.utc > recorded.utc:
            self._flag("time_suspect", f"The timestamp {claimed} is later than its import", 1)

    def _mining(self) -> None:
        mining, part, margin = self._facts.mining, None, 0
        for line in self._lines("mining"):
            label, text = _labelled(line.text)
            named = next((p for start, p in _PARTS.items() if label.startswith(start)), None)
            if named and (part is None or line.indent <= margin):
                part, margin = named, line.indent
                mining.setdefault(part, [])
                text = "" if _is_none(text) else text
            else:
                text = unbulleted(line.text)
            if part and text:
                mining[part].append(TrailRow((plain(text),), self._file.source(line.number)))
        self._state.mined = {part: len(rows) for part, rows in mining.items()}

    def _tree(self) -> None:
        found: dict[str, tuple[r.Node, outline.NodeLine]] = {}
        for entry in outline.node_lines(self._lines("tree")):
            node = entry.node
            if len(found) == r.NODES_MAX:
                self._doubt("tree_unread", f"Only {r.NODES_MAX} nodes are read", entry.line)
                break
            if node is None:
                self._doubt("malformed_line", "This line of the tree names no node", entry.line)
            elif node.id in found:
                self._doubt("id_reused", f"{node.id} is in the tree twice", entry.line)
            else:
                found[node.id] = node, entry
        parents = {name: node.parent for name, (node, _) in found.items()}
        for name, parent in parents.items():
            if parent not in found and outline.is_no_parent(parent or ""):
                parents[name] = None
        for name in unrooted(parents):
            message = f"The parent of {name}, {parents[name]}, is not in the tree or lies below it"
            self._doubt("node_unrooted", message, found[name][1].line)
            parents[name] = None
        for name, (node, entry) in found.items():
            self._add(replace(node, parent=parents[name]), entry)

    def _add(self, node: r.Node, entry: outline.NodeLine) -> None:
        if entry.status is None:
            self._doubt("status_unreadable", f"{node.id} has no one clear status", entry.line)
        if entry.odd_priority:
            message = f"{node.id} has the priority {entry.odd_priority!r}, which is read as main"
            self._flag("priority_off_scale", message, entry.line, "note")
        self._facts.nodes[node.id] = node, self._file.source(entry.line)
        self._state.tree[node.id] = NodeState(
            node.parent, node.priority, status=entry.status or "pending"
        )

    def _conclusions(self) -> None:
        conclusions = self._facts.conclusions
        for line in self._lines("conclusions"):
            text = plain(whole) if (whole := unbulleted(line.text)).startswith("`") else whole
            bare = _BARE_CONCLUSION.match(text)
            named = bare if bare and bare[1] in self._state.tree else _CONCLUSION.match(text)
            if not named:
                if "❌" in text:
                    self._doubt("malformed_line", "This failure names no [node]", line.number)
                elif not _is_none(text):
                    self._flag("malformed_line", "This conclusion names no [node]", line.number)
                continue
            *words, last = cells_of(text[named.end() :].strip()) or [""]
            outcome = _OUTCOMES.get(last.rstrip("\ufe0f. ")[-1:]) or _OUTCOMES.get(last[:1])
            if outcome is None or (outcome != "failed" and "❌" in last):
                self._doubt("malformed_line", "This line has no one outcome mark", line.number)
            elif (node := plain(named[1])) not in self._state.tree:
                report = self._doubt if outcome == "failed" else self._flag
                report("unknown_node", f"The tree has no node {node}", line.number)
            else:
                conclusions.pop(node, None)
                source, (said, *evidence) = self._file.source(line.number), words or [last]
                conclusions[node] = Conclusion(said, " | ".join(evidence), outcome, source)

    def _trail(self) -> None:
        section = "Other"
        for line, header in with_headers(self._lines("trail")):
            cells = cells_of(line.text) if header else [plain(unbulleted(line.text))]
            label, rest = _labelled(line.text)
            if named := next((s for s in TRAIL if s.casefold() in (label, f"{label}s")), None):
                section, cells = named, [plain(rest)]
            elif line.text.startswith("#"):
                section = "Other"
            if not _is_none("".join(cells)):
                width = len(TRAIL[section])
                cells = [*cells[: width - 1], " | ".join(cells[width - 1 :]), *[""] * width][:width]
                row = TrailRow(tuple(cells), self._file.source(line.number))
                self._facts.trail[section].append(row)
        for row in self._facts.trail["Failed subtrees"]:
            self._facts.needs[row.cells[0]] = list(filter(None, row.cells[3].split("; ")))

    def _counters(self) -> None:
        lines, state, trail = self._lines("counters"), self._state, self._facts.trail
        text, at = " · ".join(plain(line.text) for line in lines), lines[0].number if lines else 1
        edits = [
            row for row in trail["Plan changes"] if row.cells[1] not in ("", "user correction")
        ]
        probes = [row for row in trail["Probes"] if row.cells[1]]
        for name, shown in (("replans", len(edits)), ("probes", len(probes))):
            if not (count := re.search(f"{name}?{_COUNT}", text, re.IGNORECASE)):
                self._flag("counter_missing", f"The counters do not give the {name}", at)
            setattr(state, name, self._at_least(name, int(count[1]) if count else 0, shown, at))
        listed = re.split(r"(?i)retries[*` ]{0,4}[:=]", text, maxsplit=1)[1:]
        claimed = {n: int(k) for n, k in _RETRIES.findall("".join(listed))}
        claimed = {n: k for n, k in claimed.items() if not re.fullmatch("(?i)replans?|probes?", n)}
        rows = [row for row in trail["Retries"] if row.cells[2]]
        retried = Counter(row.cells[0] for row in rows)
        for node in claimed | retried:
            name = f"retries of {node}"
            state.retries[node] = self._at_least(name, claimed.get(node, 0), retried[node], at)
        self._breach(checks.check_probes(state.probes), at)
        self._breach(checks.check_replans(state.replans), at)
        # The run's own limit is in the front matter.
        limit = r.RETRY_MAX if self._facts.unreadable else state.retry
        for node, own in state.retries.items():
            spent = retries_spent(state, node) if node in state.tree else own
            self._breach(checks.check_retries(node, spent, limit), at)
        self._methods(rows)

    def _at_least(self, name: str, claimed: int, shown: int, line: int) -> int:
        if shown > claimed:
            message = f"The counters put the {name} at {claimed}, but the audit trail shows {shown}"
            self._flag("counter_disagrees", message, line)
        return max(claimed, shown)

    def _methods(self, retries: list[TrailRow]) -> None:
        tried: dict[str, set[str]] = {}
        for row in retries:
            node, change = row.cells[0], row.cells[2].replace("->", "→")
            before, _, method = change.rpartition("→")
            known = tried.setdefault(node, set())
            known.add(method_key(before))
            self._breach(checks.new_method(node, method, known), row.source.line)
            known.add(method_key(method))

    def _order(self) -> None:
        state, tree = self._state, self._state.tree
        if not tree:
            return
        state.gate = "waiting" if self._parsed.fields.get("gate") == "waiting" else "passed"
        self._breach(checks.mining_first(state.mined), self._lines("tree")[0].number)
        waiting = ready(tree)
        for name, (node, source) in self._facts.nodes.items():
            # The format has no column for a citation, so only one that is given can be checked.
            if node.cites:
                self._breach(checks.risk_cited(node, state.mined), source.line)
            if tree[name].status == "done":
                self._breach(checks.parent_gate(tree, name), source.line)
            if tree[name].status == "current" and name in waiting:
                self._breach(checks.priority_order(tree, name, waiting), source.line)
            conclusion = self._facts.conclusions.get(name)
            tree[name].rejected = conclusion is not None and conclusion.outcome == "failed"

    def _ending(self) -> None:
        fields, state, facts = self._parsed.fields, self._state, self._facts
        status, verdict = fields.get("status", "").strip().lower(), fields.get("verdict", "")
        if status == "stopped":
            facts.stopped = True
            texts = [verdict, *(line.text for line in reversed(self._lines("trail")))]
            found = (re.search(r"(?i)\bcondition \(?([a-d])(?:[):.,]|$)", text) for text in texts)
            if named := next(filter(None, found), None):
                state.stop = cast(r.Condition, named[1].lower())
        elif status == "completed":
            state.delivered = True
            facts.doubted |= verdict == PARTIAL
            if waiting := ready(state.tree) or ["the plan"] * (not state.tree):
                message = f"The status is completed, but {', '.join(waiting)} is unfinished"
                self._doubt("status_contradicts_tree", message, 1)
        elif status != "running" and not facts.unreadable:
            message = f"The status {status[:40]!r} is not running, stopped or completed"
            self._flag("status_unreadable", message, 1)
