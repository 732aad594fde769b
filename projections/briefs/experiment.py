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
    "is null, change nothing and give the `status` baseline."
)
_MEASURED = "This run has an evaluator, and only `loopledger measure` records a result."
_UNTIL = (
    "Make `command` pass; `output` is the end of what it last printed. Earlier changes are still "
    "in the files. If there is a `write_set`, change only files in it. Never change "
    "`evaluator_files`, and never weaken a test."
)
_OUTPUT_CHARS_MAX = 8000


def brief(view: ExperimentView) -> Brief:
    settings, segment = view.settings, view.segment
    assert settings is not None
    last = segment.trials[-1] if segment.trials else None
    goal = {
        "metric": settings.metric,
        "direction": settings.direction,
        "target": settings.target,
        "baseline": segment.baseline,
        "best": segment.best,
    }
    facts = {
        "iteration": view.iterations + 1,
        "budget": view.budget,
        "write_set": settings.write_set,
        "evaluator_files": list(settings.evaluator_files),
        "strategy": view.pivots[-1].strategy if view.pivots else None,
        "last": last and {"outcome": last.outcome, "value": last.value, "reason": last.reason},
        "tried": latest(view.ideas),
    }
    if settings.is_until:
        check = {"command": settings.evaluator, "output": last and last.output[-_OUTPUT_CHARS_MAX:]}
        return Brief(work=_UNTIL, answer=_MEASURED, facts=check | facts)
    answer = f"{_MEASURED if settings.evaluator else _TYPED} {PIVOT}"
    return Brief(work=_WORK, answer=answer, facts=goal | facts)
