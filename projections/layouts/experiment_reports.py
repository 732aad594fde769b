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

_TITLE_CHARS_MAX = 80


def facts(view: ExperimentView) -> list[tuple[str, Cell]]:
    segment, best = view.segment, view.segment.best_trial
    pairs: list[tuple[str, Cell]] = [
        ("Metric", _explained(segment.metric, segment.metric_known)),
        ("Direction", _explained(segment.direction, segment.direction_known)),
        ("Baseline", segment.baseline),
        ("Best", f"{_against(best, segment)}, iteration {best.label}" if best else None),
    ]
    if best is None and segment.best_seen is not None:
        pairs.append(("Best not kept", segment.best_seen))
    if view.settings and view.settings.target is not None:
        pairs.append(("Target", view.settings.target))
    counts = f"{view.rows}, of which {view.count('keep')} kept and {view.count('crash')} crashed"
    pairs += [("Rows", counts), ("Streak without a gain", segment.streak)]
    if view.budget:
        pairs.append(("Budget", f"{view.iterations} of {view.budget} iterations"))
    if segment.noise_floor is not None:
        pairs.append(("Noise floor", f"{segment.noise_floor:.4g}"))
    if segment.confidence:
        pairs.append(("Confidence", f"{segment.confidence:.3g} ({segment.band})"))
    return pairs


def trial_table(segment: Segment, trials: Sequence[Trial]) -> Table:
    headers = ("Iteration", segment.metric or "Value", "Outcome", "Description")
    rows = [(t.label, t.value, _outcome(t), t.description or t.reason) for t in trials]
    return Table(headers, rows, "Nothing has been measured.")


def research_log(view: ExperimentView) -> Document:
    blocks: list[Block] = []
    pivots = defaultdict(list)
    for pivot in view.pivots:
        pivots[pivot.after].append(pivot)
    for number, segment in enumerate(view.segments, 1):
        if len(view.segments) > 1:
            about = f"{segment.metric}: {segment.direction}"
            blocks.append(Section(f"Segment {number} — {segment.name or segment.metric}", [about]))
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
    return (
        f"{abs(trial.gain):.6g} {'better' if trial.gain > 0 else 'worse'} than the best before it"
    )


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
        ("Final metric", segment.best),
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
            "Or accept the best result, and close the run.",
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
        ("Baseline", view.segment.baseline),
        ("Commit", best.commit),
        ("Source", f"{best.origin}, {cite(best.source)}"),
    ]
    if view.settings and view.settings.evaluator:
        pairs += [
            ("Git tree", best.tree),
            ("Evaluator", view.settings.evaluator),
            ("Guard", view.settings.guard),
            ("Runs", ", ".join(map(cell_text, best.samples))),
        ]
    return [Facts(pairs), *([Verbatim(best.diff)] if best.diff else [])]


def _recommendations(view: ExperimentView) -> Iterator[str]:
    yield view.next.advice
    if view.segment.band in ("noise", "marginal"):
        yield "The gain is under twice the noise floor. Measure it again before relying on it."
    yield from (f"Look into {f.code}: {f.message}" for f in view.flags if f.level != "note")


def _explained(value: str | None, known: Provenance) -> str | None:
    if known.basis == "inferred":
        return f"{value} (inferred: {known.reason})"
    return f"unknown ({known.reason})" if known.basis == "unknown" else value


def _against(trial: Trial, segment: Segment) -> str:
    change = None if trial.is_baseline else percent(trial.value, segment.baseline)
    return cell_text(trial.value) + ("" if change is None else f" ({change:+.4g}% on the baseline)")


def _outcome(trial: Trial) -> str:
    word = f"unknown ({trial.status})" if trial.outcome == "unknown" and trial.status else None
    return (word or trial.outcome) + ("" if trial.counts else ", typed and not counted")


def _label(trial: Trial) -> str:
    return f"Iteration {trial.label}" + (f", {trial.description}" if trial.description else "")
