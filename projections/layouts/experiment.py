"""An experiment's summary and dashboard, and its table of results."""

import csv
import io

from loopledger.projections import markdown
from loopledger.projections.document import Block, Cell, Document, Facts, Section, Table, cell_text
from loopledger.projections.layouts.experiment_reports import (
    facts,
    final_report,
    research_log,
    trial_table,
    value_text,
)
from loopledger.projections.spreadsheet import formula_safe
from loopledger.projections.text import next_text
from loopledger.reducers.experiment.model import ExperimentView, Segment, Trial, percent

_RECENT_ROWS = 10
_COLUMNS = "iteration metric_value delta delta_pct status description evaluator_source timestamp"
_STATUSES = {
    "keep": "kept",
    "discard": "reverted",
    "checks_failed": "guard_violation",
}
_SOURCES = {"measured": "mechanical", "typed": "agent", "logged": "imported"}


def summary(view: ExperimentView) -> Document:
    trials = view.segment.trials
    title = "Results" if len(trials) <= _RECENT_ROWS else f"Last {_RECENT_ROWS} results"
    recent = Section(title, [trial_table(view.segment, trials[-_RECENT_ROWS:])])
    return Document(f"Experiment: {view.run}", [*_overview(view), recent])


def files(view: ExperimentView) -> dict[str, str]:
    earlier = enumerate(view.segments[:-1], 1)
    return {
        "dashboard.md": markdown.render(_dashboard(view)),
        "results.tsv": _results(view.segment),
        "research_log.md": markdown.render(research_log(view)),
        "final_report.md": markdown.render(final_report(view)),
    } | {f"results-segment-{number}.tsv": _results(segment) for number, segment in earlier}


def _overview(view: ExperimentView) -> list[Block]:
    following = next_text(view.next)
    pairs: list[tuple[str, Cell]] = [("State", view.state), *facts(view), ("Next", following)]
    if pending := view.pending:
        pairs.append(
            (
                "Cut off" if pending.interrupted else "Measuring",
                f"since {pending.started_at} {pending.description}",
            )
        )
    if view.flags:
        pairs.append(("Audit", ", ".join(dict.fromkeys(flag.code for flag in view.flags))))
    if len(view.segments) == 1:
        return [Facts(pairs)]
    headers = ("Segment", "Metric", "Direction", "Rows", "Kept", "Baseline", "Best")
    rows = [
        (
            s.name or number,
            s.metric,
            s.direction,
            len(s.trials),
            s.count("keep"),
            *map(value_text, (s.baseline, s.best)),
        )
        for number, s in enumerate(view.segments, 1)
    ]
    return [Facts(pairs), Section("Segments", [Table(headers, rows)])]


def _dashboard(view: ExperimentView) -> Document:
    ideas = [
        (idea.description, idea.outcome, value_text(idea.value), idea.times) for idea in view.ideas
    ]
    pivots = [("deep" if p.deep else "pivot", p.strategy, p.reason) for p in view.pivots]
    flags = [(flag.code, flag.level, flag.message) for flag in view.flags]
    return Document(
        f"Experiment: {view.run}",
        [
            *_overview(view),
            Section("Results", [trial_table(view.segment, view.segment.trials)]),
            Section("Already tried", [Table(("Idea", "Last outcome", "Value", "Times"), ideas)]),
            Section("Pivots", [Table(("Kind", "New strategy", "Reason"), pivots)]),
            Section("What does not add up", [Table(("Code", "Level", "What"), flags)]),
        ],
    )


def _results(segment: Segment) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(_COLUMNS.split())
    writer.writerows(_result(trial, segment.baseline) for trial in segment.trials)
    return text.getvalue()


def _result(trial: Trial, baseline: float | None) -> list[str]:
    """A typed number that does not count is written as a reference."""
    value = None if trial.is_baseline else trial.value
    change = percent(value, baseline)
    return [
        formula_safe(trial.label),
        "-" if trial.value is None else repr(trial.value),
        "-" if value is None or baseline is None else cell_text(value - baseline),
        "-" if change is None else f"{change:.1f}%",
        _STATUSES.get(trial.outcome, trial.outcome) if trial.counts else "reference",
        formula_safe(trial.description) or "-",
        _SOURCES[trial.origin],
        trial.time or "-",
    ]
