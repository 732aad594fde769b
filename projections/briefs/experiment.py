from loopledger.projections.briefs import Brief, latest
from loopledger.reducers.experiment.model import ExperimentView

PIVOT = (
    "If `next.action` is `pivot` or `deep_pivot`, take another strategy and give a `pivot` record "
    "first."
)
_WORK = (
    "Improve `metric` in its `direction` by changing one thing that is not under `tried`. If there "
    "is a `write_set`, change only files in it. Never change `evaluator_files`."
)
_TYPED = (
    "Measure the result, and undo the change unless it beats `best`. Give one `experiment` record, "
    "with the `metric`, a `description`, and the `status` keep, discard or crash. While `baseline` "
    f"is null, change nothing and give the `status` baseline. {PIVOT}"
)
_MEASURED = f"This run has an evaluator, and only `loopledger measure` records a result. {PIVOT}"


def brief(view: ExperimentView) -> Brief:
    settings, segment = view.settings, view.segment
    assert settings is not None
    last = segment.trials[-1] if segment.trials else None
    facts = {
        "metric": settings.metric,
        "direction": settings.direction,
        "target": settings.target,
        "baseline": segment.baseline,
        "best": segment.best,
        "iteration": view.iterations + 1,
        "budget": view.budget,
        "write_set": settings.write_set,
        "evaluator_files": list(settings.evaluator_files),
        "strategy": view.pivots[-1].strategy if view.pivots else None,
        "last": last and {"outcome": last.outcome, "value": last.value, "reason": last.reason},
        "tried": latest(view.ideas),
    }
    return Brief(work=_WORK, answer=_MEASURED if settings.evaluator else _TYPED, facts=facts)
