"""An experiment's research log and final report, made from its records alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from loopledger.projections.document import (
    Block,
    Bullets,
    Cell,
    Document,
    Facts,
    Section,
    Table,
    Verbatim,
    cell_text,
)
from loopledger.projections.text import cite
from loopledger.reducers.experiment.model import (
    ExperimentView,
    Provenance,
    RecordedPivot,
    Segment,
    Trial,
    percent,
)
from loopledger.reducers.experiment.outcomes import FAILURES
from loopledger.reducers.experiment.progress import target_met
from loopledger.reducers.wording import number, percentage

_TITLE_CHARS_MAX = 80


def facts(view: ExperimentView) -> list[tuple[str, Cell]]:
    segment, settings = view.segment, view.settings
    pairs: list[tuple[str, Cell]] = []
    if len(view.segments) > 1:
        pairs.append(
            ("Segment", f"the last of {len(view.segments)}: {segment.name or segment.metric}")
        )
    if settings and settings.is_until:
        pairs += [("Until", settings.evaluator), ("Result", view.headline())]
    else:
        pairs += _figures(segment, settings.target if settings else None)
    counts = f"{segment.count('keep')} kept, {segment.count('crash')} crashed"
    pairs.append(("Rows", f"{len(segment.trials)}, of which {counts} and {segment.failed} failed"))
    if view.budget:
        pairs.append(("Budget", f"{view.iterations} of {view.budget} iterations"))
    if view.winner:
        pairs.append(("Restore the best", view.winner.apply))
    return pairs


def _figures(segment: Segment, target: float | None) -> Iterator[tuple[str, Cell]]:
    best, evidence = segment.best_trial, segment.evidence
    yield "Metric", _explained(segment.metric, segment.metric_known)
    yield "Direction", _explained(segment.direction, segment.direction_known)
    yield "Baseline", value_text(segment.baseline)
    yield "Best", f"{_against(best, segment)}, iteration {best.label}" if best else None
    if best is None and segment.best_seen is not None:
        yield "Best not kept", value_text(segment.best_seen)
    if target is not None:
        yield "Target", value_text(target)
    if evidence.gain:
        yield "Gain", f"{number(evidence.gain.value, 4)} ({evidence.gain.interval})"
    if evidence.noise_floor is not None:
        yield "Noise floor", number(evidence.noise_floor, 3)
    yield "Confidence", ": ".join(filter(None, (evidence.band, evidence.reason)))
    yield "Streak without a gain", segment.streak


def value_text(value: float | None) -> str:
    return "-" if value is None else number(value)


def trial_table(segment: Segment, trials: Sequence[Trial]) -> Table:
    headers = ("Iteration", segment.metric or "Value", "Outcome", "Description")
    rows = [(t.label, value_text(t.value), _outcome(t), t.description or t.reason) for t in trials]
    return Table(headers, rows, "Nothing has been measured.")


def research_log(view: ExperimentView) -> Document:
    blocks: list[Block] = []
    pivots = defaultdict(list)
    for pivot in view.pivots:
        pivots[pivot.after].append(pivot)
    for place, segment in enumerate(view.segments, 1):
        if len(view.segments) > 1:
            about = f"{segment.metric}: {segment.direction}"
            blocks.append(Section(f"Segment {place} — {segment.name or segment.metric}", [about]))
        blocks += [_pivot(pivot, "0") for pivot in pivots[0]]
        for rows, trial in enumerate(segment.trials, 1):
            blocks.append(_iteration(trial, segment))
            blocks += [_pivot(pivot, trial.label) for pivot in pivots.get(rows, ())]
    return Document(f"Research log: {view.run}", blocks or ["Nothing has been measured."])


def _iteration(trial: Trial, segment: Segment) -> Section:
    measurement = [f"{segment.metric or 'value'} {_against(trial, segment)}"]
    if len(trial.samples) > 1:
        measurement.append(f"runs {', '.join(map(cell_text, trial.samples))}")
    measurement += [f"{name} {cell_text(value)}" for name, value in trial.metrics.items()]
    measurement += [f"replaces {cell_text(old.value)}" for old in trial.superseded]
    commit = f" (commit {trial.commit[:12]})" if trial.commit else ""
    pairs = [
        ("Hypothesis", trial.hypothesis or None),
        ("Changes", (trial.description + commit) or None),
        ("Measurement", "; ".join(measurement)),
        ("Analysis", _analysis(trial)),
        ("Decision", _outcome(trial) + (f": {trial.reason}" if trial.reason else "")),
        ("Source", f"{trial.origin}, {cite(trial.source)}"),
    ]
    texts = [Verbatim(text) for text in (trial.diff, trial.output) if text]
    title = trial.description[:_TITLE_CHARS_MAX] or trial.outcome
    return Section(f"Iteration {trial.label} — {title}", [Facts(pairs), *texts])


def _analysis(trial: Trial) -> str | None:
    if trial.is_baseline:
        return "the baseline"
    if trial.gain is None:
        return None
    if trial.gain == 0:
        return "equal to the best before it"
    way = "better" if trial.gain > 0 else "worse"
    return f"{number(abs(trial.gain), 6)} {way} than the best before it"


def _pivot(pivot: RecordedPivot, iteration: str) -> Section:
    title, old, new = (
        ("DEEP PIVOT (Level 2)", "Exhausted approaches", "New paradigm")
        if pivot.deep
        else ("PIVOT (Level 1)", "Previous strategy", "New strategy")
    )
    pairs = [(old, pivot.previous or None), ("Reason", pivot.reason or None), (new, pivot.strategy)]
    return Section(f"{title} — Iteration {iteration}", [Facts(pairs)])


def final_report(view: ExperimentView) -> Document:
    segment, ending = view.segment, _ending(view)
    gains = [f"{_label(t)}: {_analysis(t)}" for t in segment.trials if t.improved and t.gain]
    failed = [
        f"{_label(t)}: {t.outcome}, {t.reason or _analysis(t) or 'no result'}"
        for t in segment.trials
        if t.outcome == "discard" or t.outcome in FAILURES
    ]
    opening = [
        ("Date", view.updated_at[:10] if view.updated_at else None),
        ("Total iterations", view.iterations),
        ("Final metric", value_text(segment.best)),
        ("Status", ending),
    ]
    blocks: list[Block] = [
        Facts(opening),
        Section("Executive Summary", [Facts(facts(view))]),
        Section("Best Result", _best(view)),
        Section("Iteration Summary", [trial_table(segment, segment.trials)]),
        Section("Key Findings", [Bullets(gains, empty="Nothing improved on the baseline.")]),
        Section("Failed Approaches", [Bullets(failed)]),
        Section("Recommendations", [Bullets(list(_recommendations(view)))]),
    ]
    if ending == "max_iterations_reached":
        explored = [*(p.strategy for p in view.pivots), *(i.description for i in view.ideas)]
        steps = [
            "Try what is not listed above, with more iterations: loopledger resume --extend N.",
            "Or accept the best result.",
        ]
        blocks.append(Section("Approaches Explored", [Bullets(explored)]))
        blocks.append(Section("Recommended Next Steps", [Bullets(steps)]))
    return Document(f"Final report: {view.run}", blocks)


def _ending(view: ExperimentView) -> str:
    if view.settings is None or view.budget is None:
        return "imported"
    if target_met(view.segment, view.settings):
        return "completed"
    if view.iterations >= view.budget:
        return "max_iterations_reached"
    return "user_stopped" if view.state == "closed" else "in_progress"


def _best(view: ExperimentView) -> list[Block]:
    if (best := view.segment.best_trial) is None:
        return ["No result was kept."]
    pairs: list[tuple[str, Cell]] = [
        ("Iteration", best.label),
        ("Change", best.description or None),
        ("Value", _against(best, view.segment)),
        ("Baseline", value_text(view.segment.baseline)),
        ("Measured on top of commit" if best.tree else "Commit", best.commit),
        ("Source", f"{best.origin}, {cite(best.source)}"),
    ]
    if view.settings and view.settings.evaluator:
        pairs += [
            ("Held in git as", best.tree and f"refs/loopledger/{best.tree}"),
            ("Evaluator", view.settings.evaluator),
            ("Guard", view.settings.guard),
            ("Runs", ", ".join(map(cell_text, best.samples))),
        ]
    blocks: list[Block] = [Facts(pairs)]
    if view.winner:
        how = "To apply it, run this in the run's folder. It overwrites the files that it names."
        blocks += [how, Verbatim(view.winner.apply)]
    if best.diff:
        blocks += ["Its change to the keep before it:", Verbatim(best.diff)]
    return blocks


def _recommendations(view: ExperimentView) -> Iterator[str]:
    yield view.next.advice
    evidence = view.segment.evidence
    if evidence.confirmed is False or evidence.band in ("noise", "marginal"):
        yield "The gain may be luck. Try `loopledger measure --again --confirm-runs N`."
    yield from (f"Look into {f.code}: {f.message}" for f in view.flags if f.level != "note")


def _explained(value: str | None, known: Provenance) -> str | None:
    if known.basis == "inferred":
        return f"{value} (inferred: {known.reason})"
    return f"unknown ({known.reason})" if known.basis == "unknown" else value


def _against(trial: Trial, segment: Segment) -> str:
    change = None if trial.is_baseline else percent(trial.value, segment.baseline)
    return value_text(trial.value) + (
        "" if change is None else f" ({percentage(change)} on the baseline)"
    )


def _outcome(trial: Trial) -> str:
    word = f"unknown ({trial.status})" if trial.outcome == "unknown" and trial.status else None
    return ", ".join([word or trial.outcome, *trial.marks])


def _label(trial: Trial) -> str:
    return f"Iteration {trial.label}" + (f", {trial.description}" if trial.description else "")
