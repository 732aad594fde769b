"""A merge of experiments, as a leaderboard."""

from loopledger.projections import markdown
from loopledger.projections.document import Bullets, Document, Facts, Section, Table
from loopledger.reducers.experiment.merge import Leaderboard
from loopledger.reducers.wording import percentage

_HEADERS = ("Rank", "Run", "Baseline", "Best", "Change", "Rows", "Kept", "Number", "Best idea")


def summary(view: Leaderboard) -> Document:
    rows = [
        (
            standing.rank,
            standing.label,
            standing.baseline,
            standing.best,
            None if standing.change_percent is None else percentage(standing.change_percent),
            standing.rows,
            standing.kept,
            standing.origin,
            standing.description,
        )
        for standing in view.standings
    ]
    doubts = [Section("What does not add up", [Bullets([flag.message for flag in view.flags])])]
    return Document(
        f"Leaderboard: {view.run}",
        [
            Facts([("Metric", view.metric), ("Direction", view.direction)]),
            Table(_HEADERS, rows),
            "Runs are ranked by their best. Each change is against that run's own baseline.",
            *(doubts if view.flags else []),
        ],
    )


def files(view: Leaderboard) -> dict[str, str]:
    return {"dashboard.md": markdown.render(summary(view))}
