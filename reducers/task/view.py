"""A task run, recomputed: its tree, its limits, its verdict, and what does not add up."""

from collections.abc import Iterator
from shlex import quote

from loopledger.reducers.history import History
from loopledger.reducers.task import live, model, steps
from loopledger.reducers.task import records as r
from loopledger.reducers.task.state import effective_stop
from loopledger.reducers.task.tree import rank, walk, with_ancestors
from loopledger.reducers.view import Flag, Next

_NODES_USUAL = range(3, 9)
_LEVELS_USUAL = 3


def view(history: History) -> model.TaskView:
    if history.packet:
        from loopledger.reducers.task import imported

        facts = imported.read(history)
    else:
        facts = live.read(history)
    state, life, is_live = facts.state, history.life, not history.packet
    nodes = tuple(_node_view(facts, node) for node in walk(state.tree))
    condition = effective_stop(state) if is_live else state.stop
    if life.state in ("paused", "closed") and not state.delivered:
        condition = condition or "d"

    verdict, card, step = None, None, steps.step_of(state)
    has_check = is_live and bool(life.settings.get("check"))
    if has_check and step.reason in ("begin_node", "verify_node", "parent_gate"):
        advice = f"{step.advice} Only `loopledger measure`, which runs the check, can pass it."
        step = Next(step.action, step.reason, step.blocked_by, advice)
    if facts.unreadable:
        advice = f"{facts.unreadable}. Correct it, and import the checkpoint again."
        step = Next("blocked", "unreadable", ("unreadable",), advice)
    elif condition or facts.stopped:
        verdict = f"Stopped (condition {condition or 'unknown'})"
        card = steps.recovery_card(facts, condition, *_how_to_resume(history, facts, condition))
        step = steps.stopped(card)
    elif state.delivered:
        verdict = model.COMPLETED if _is_fully_verified(facts, nodes) else model.PARTIAL
        advice = "Close the run." if life.state == "running" else ""
        step = Next("stop", verdict.lower().replace(" ", "_"), advice=advice)
    return model.TaskView(
        run=history.run,
        kind="task",
        state=life.state,
        iterations=sum(node.status in ("done", "failed") for node in nodes),
        next=step,
        flags=(*facts.flags, *_size_flags(nodes), *_ending_flags(facts, nodes)),
        requirement=facts.requirement,
        slug=facts.slug,
        timestamp=facts.timestamp,
        settings={"retry": state.retry, "budget": state.budget, "auto": state.auto},
        phase=steps.phase_of(state),
        verdict=verdict,
        restatement=facts.restatement,
        mining=facts.mining,
        nodes=nodes,
        next_node=steps.next_node(state),
        limits=model.Limits(
            probes=model.Limit(state.probes, r.PROBES_MAX),
            replans=model.Limit(state.replans, r.REPLANS_MAX),
            tokens=model.Limit(state.tokens if is_live else None, state.budget),
            retries={
                node: model.Limit(spent, state.retry) for node, spent in state.retries.items()
            },
        ),
        trail=facts.trail,
        delivery=facts.delivery,
        recovery=card,
        has_check=has_check,
    )


def _how_to_resume(
    history: History, facts: model.TaskFacts, condition: r.Condition | None
) -> tuple[str, str]:
    """Where the checkpoint is, and how to resume."""
    if history.packet:
        return history.packet.source, f"dev-deep --resume={quote(facts.slug)}"
    return (
        f"checkpoint.md, from loopledger rebuild {quote(history.run)} --out DIR",
        steps.resume_command(history.run, facts.state, condition, history.life.state),
    )


def _node_view(facts: model.TaskFacts, name: str) -> model.NodeView:
    (node, source), slot = facts.nodes[name], facts.state.tree[name]
    above = [facts.nodes[other][0] for other in with_ancestors(facts.state.tree, slot.parent)]
    conclusion = facts.conclusions.get(name)
    # A reopened node's old pass no longer speaks for it.
    is_stale = conclusion and conclusion.outcome != "failed" and slot.status != "done"
    return model.NodeView(
        id=name,
        parent=slot.parent,
        level=len(above) + 1,
        goal=node.goal,
        input=node.input,
        constraints=node.constraints,
        inherited=tuple(other.constraints for other in reversed(above) if other.constraints),
        output=node.output,
        verification=node.verification,
        priority=node.priority,
        high_risk=node.high_risk,
        cites=node.cites,
        justification=node.justification,
        status=slot.status,
        retries=facts.state.retries.get(name, 0),
        conclusion=None if is_stale else conclusion,
        source=source,
    )


def _is_fully_verified(facts: model.TaskFacts, nodes: tuple[model.NodeView, ...]) -> bool:
    rows = facts.delivery.self_check if facts.delivery else []
    verified = all(node.is_verified for node in nodes)
    return bool(nodes) and verified and all(row.passed for row in rows) and not facts.doubted


def _size_flags(nodes: tuple[model.NodeView, ...]) -> Iterator[Flag]:
    if 0 < len(nodes) < _NODES_USUAL[0]:
        message = f"A tree has at least {_NODES_USUAL[0]} nodes, and this one has {len(nodes)}"
        yield Flag("tree_small", "note", message, (nodes[0].source,))
    bare = [node for node in nodes if not node.justification.strip()]
    if len(bare) > _NODES_USUAL[-1]:
        message = (
            f"Each node past {_NODES_USUAL[-1]} needs a justification, and {len(bare)} of "
            f"{len(nodes)} have none"
        )
        yield Flag("tree_large", "warning", message, (bare[-1].source,))
    for node in bare:
        if node.level > _LEVELS_USUAL:
            message = f"{node.id} is on level {node.level}, past {_LEVELS_USUAL}, unjustified"
            yield Flag("tree_deep", "warning", message, (node.source,))


def _ending_flags(facts: model.TaskFacts, nodes: tuple[model.NodeView, ...]) -> Iterator[Flag]:
    tree, parents = facts.state.tree, {node.parent for node in nodes}
    for node in nodes:
        sources = (node.conclusion.source if node.conclusion else node.source,)
        if node.status == "done" and not node.is_verified:
            message = f"{node.id} is marked done, but no passing verification is recorded"
            yield Flag("done_unverified", "critical", message, sources)
        if node.status == "cut" and r.PRIORITIES[rank(tree, node.id)] != "enhance":
            message = f"{node.id} was cut, but it is {node.priority}; only enhance nodes may be"
            yield Flag("cut_not_enhance", "warning", message, sources)
        explained = any(above in facts.needs for above in with_ancestors(tree, node.id))
        if node.status == "failed" and node.id not in parents and not explained:
            message = f"{node.id} failed, and nothing says what would recover it or can be reused"
            yield Flag("failure_unexplained", "note", message, sources)
