"""What a task run should do next, and the Recovery Card when it cannot."""

from shlex import quote

from loopledger.reducers.task import records as r
from loopledger.reducers.task.checks import unmined
from loopledger.reducers.task.model import Phase, RecoveryCard, TaskFacts
from loopledger.reducers.task.state import State, failed_gate, retries_spent
from loopledger.reducers.task.tree import children_of, ready, walk
from loopledger.reducers.view import Next

_VERIFY = "`verify` {node, passed, by: programmatic|third_party|self_check, evidence}"
_PLAN = "`plan` {restatement, nodes: [{id, parent, goal, verification, priority}]}"
_PARTS = {
    "literal": "literal (one sentence)",
    "goal": "goal {goal, next_action}",
    "scope": "scope [{condition, evidence}] (3 or more)",
    "anti_goals": "anti_goals [text] (1 or 2)",
    "ambiguities": "ambiguities [{question, reading}]",
    "understanding": "understanding {misreading, weakest_evidence, disputed}",
}
_STOPS: dict[r.Condition | None, tuple[str, str]] = {
    "a": ("major_conflict", "A major conflict needs the user's ruling"),
    "b": ("input_missing", "A subtree's retries are spent, and a required input is missing"),
    "c": ("budget_spent", "The budget or the context is running out"),
    "d": ("halted", "The user halted the run"),
    None: ("stopped", "The checkpoint does not say why it stopped"),
}


def phase_of(state: State) -> Phase:
    if state.gate == "passed":
        return "execute" if ready(state.tree) else "deliver"
    if not unmined(state.mined):
        return "plan"
    return "mine" if state.probes or state.probes_skipped or state.mined else "probe"


def step_of(state: State) -> Next:
    """The step that is due, if nothing stops the run."""
    match phase_of(state):
        case "probe":
            return _next(
                "probe",
                f"Record up to {r.PROBES_MAX} `probe` {{assumption, result}}, or `skip_probes` "
                "{reason}.",
            )
        case "mine":
            parts = ", ".join(_PARTS[part] for part in unmined(state.mined))
            return _next("mine", f"Record `mining` with {parts}.")
        case "plan" if state.gate == "waiting":
            advice = "The user must answer the plan: `gate` {decision: proceed|adjust|cancel}."
            return Next("blocked", "confirm_plan", ("confirm_gate",), advice)
        case "plan":
            reason = "adjust_plan" if state.gate == "adjust" else "plan"
            return _next(reason, f"Record a {_PLAN} of 3 to 8 nodes on at most 3 levels.")
        case "execute":
            return _node_step(state, next_node(state) or "")
    return _next(
        "deliver",
        "Record `deliver` {deliverable, integration: {format, semantics, units}, reread, "
        f"self_check: [{{item, passed, evidence, remedy}}]}}, with the items {', '.join(r.AXES)}.",
    )


def next_node(state: State) -> str | None:
    waiting = ready(state.tree)
    if not waiting or state.tree[waiting[0]].status == "current":
        return next(iter(waiting), None)
    return failed_gate(state) or waiting[0]


def _next(reason: str, advice: str) -> Next:
    return Next("continue", reason, advice=advice)


def _node_step(state: State, node: str) -> Next:
    slot, give_up = state.tree[node], "`give_up` {node, reason, needs, reusable}"
    is_parent = bool(children_of(state.tree)[node])
    if is_parent and slot.rejected:
        edit = "`replan` {trigger: gate_failure, change, reason, nodes}"
        if state.replans >= r.REPLANS_MAX:
            edit = "the user's `correction` {node, change, reason, nodes}"
        return _next("split_parent", f"{node} failed its parent gate. Record {edit}, or {give_up}.")
    if is_parent:
        return _next("parent_gate", f"Do the children of {node} add up to it? Record {_VERIFY}.")
    if slot.rejected:
        left = state.retry - retries_spent(state, node)
        advice = f"Record `retry` {{node, method}} with a new method ({left} left), or {give_up}."
        return _next("retry_node", f"{node} failed its verification. {advice}")
    if slot.status == "current":
        return _next("verify_node", f"Finish {node}, check it, and record {_VERIFY}.")
    advice = f"Record `begin` {{node, method}} for {node}, do it, then {_VERIFY}."
    return _next("begin_node", advice)


def stopped(card: RecoveryCard) -> Next:
    reason, sentence = _STOPS[card.condition]
    advice = f"{sentence}. To go on: {card.resume}"
    if card.condition in ("a", "b"):
        return Next("blocked", reason, (f"stop_{card.condition}",), advice)
    return Next("stop", reason, advice=advice)


def recovery_card(
    facts: TaskFacts, condition: r.Condition | None, checkpoint: str, resume: str
) -> RecoveryCard:
    state, tree = facts.state, facts.state.tree
    finished = [node for node in facts.conclusions if node in tree and not tree[node].is_open]
    done = [node for node in walk(tree) if tree[node].status == "done"]
    failed = [node for node in tree if tree[node].status == "failed"]
    needs = [*facts.stop_needs, *(need for n in failed for need in facts.needs.get(n, ()))]
    return RecoveryCard(
        condition=condition,
        reason=facts.stop_reason or _STOPS[condition][1],
        breakpoint=finished[-1] if finished else f"phase {phase_of(state)}",
        completed_branches=tuple(node for node in done if tree[node].parent not in done),
        next_step=step_of(state).advice,
        required_inputs=tuple(dict.fromkeys(needs)),
        checkpoint=checkpoint,
        resume=resume,
    )


def resume_command(run: str, state: State, condition: r.Condition | None, life: str) -> str:
    """What lifts a live run's stop. `life` says whether the run is running, paused or closed."""
    closed = life == "closed"
    out_of_tokens = condition == "c" and (not state.stop or state.tokens >= state.budget)
    extend = closed or out_of_tokens
    if extend and state.budget >= r.BUDGET_MAX:
        return f"loopledger restart {quote(run)}"
    command = f"loopledger resume {quote(run)}{' --extend TOKENS' if extend else ''}"
    if state.awaits_ruling:
        ruling = "record the user's ruling as `conflict` or `correction`"
        if life == "running":
            return f"{ruling}, then {command}"
        return f"{command}, {ruling}, and resume again"
    if condition == "a" and not state.stop and life == "running":
        return f"record the user's `correction` of {failed_gate(state)}, or `give_up` for it"
    return command
