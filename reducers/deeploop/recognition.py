"""Which files are the logs of review and research runs, and which of the two a packet is."""

import re
from typing import Literal, NamedTuple

from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.sources import Packet

Kind = Literal["review", "research"]

_BARE_LOG = "state.jsonl"
LOGS = frozenset({"deep-review-state.jsonl", "deep-research-state.jsonl"})
_LOOP_KEYS = re.compile(
    rb'"(?:new_?(?:info|findings)_?ratio|convergence_?threshold|findings_?summary|finding_?details'
    rb'|answered_?questions|review_?target)"|"deep[-_](?:review|research)',
    re.IGNORECASE,
)
_ITERATION = re.compile(rb'"(?:type|event)"\s*:\s*"iteration')
_FOCUS = re.compile(rb'"(?:focus|findings|findingsCount)"')
# A quote inside a JSON string is escaped, so prose about modes does not match.
_MODE = re.compile(rb'ode(?<=[mM]ode)"\s*:\s*"(?i:(?:deep[-_])?(review|research))"')
_STEM = re.compile(rb'"stem"\s*:\s*"deep_(review|research)\.')
_REVIEW_KEYS = re.compile(rb'"(?:review_?[tT]arget|reviewDimensions)"\s*:')
_REVIEW_RATIO = re.compile(rb'"newFindingsRatio"\s*:')
_RESEARCH_SETUP = re.compile(rb'"research_?(?:topic|questions)"\s*:', re.IGNORECASE)
_RESEARCH_KEYS = re.compile(rb'"(?:newInfoRatio|(?:key|answered)Questions|questionsAnswered)"\s*:')
_BLOCKING = re.compile(rb'\b(?:p0|critical|blocker|verdict)\b|"dimensions?"\s*:', re.IGNORECASE)
_RATED = re.compile(rb"\b(?:p[12]|severity|high|major|fail|conditional)\b", re.IGNORECASE)
_SEVERITY_KEYS = re.compile(rb'"(?:findingsSummary|findingDetails|[pP]0)"\s*:')


class PacketFormat(NamedTuple):
    """The packets of one of the two loops."""

    kind: Kind

    def recognise(self, probe: Probe) -> Found | None:
        """Old packets kept their report one folder up."""
        name = probe.name.lower()
        if name not in LOGS:
            # A pivot's council keeps a log of that name too, which belongs to the run above it.
            is_bare = name == _BARE_LOG and probe.folder != "council"
            may_be_log = is_bare or (probe.named and name.endswith(".jsonl"))
            if not may_be_log or not _is_state_log(name, probe.head()):
                return None
        if probe.folder != "scratch":
            return Found(whole_folder=True)
        if (_declared(probe.head()) or _named(name) or "research") != self.kind:
            return None
        return Found(True, ("../review-report.md" if self.kind == "review" else "../research.md",))

    def reads(self, packet: Packet) -> bool:
        return kind_of(packet) == self.kind


def kind_of(packet: Packet) -> Kind | None:
    """What the run did, or None for another loop's files. Rows outrank config, and both a name."""
    if not packet.log:
        return _kind_without_log(packet)
    name = packet.log.lower()
    log = packet.files[packet.log].content if packet.log in packet.files else b""
    if name not in LOGS and not (name.endswith(".jsonl") and _is_state_log(name, log)):
        return None
    config = packet.files.get(f"{prefix_of(packet.log)}config.json")
    settings = config.content if config else b""
    if declared := _declared(log) or _declared(settings):
        return declared
    if _REVIEW_KEYS.search(log) or _REVIEW_KEYS.search(settings):
        return "review"
    if _REVIEW_RATIO.search(log + settings) and not _only_borrows_ratio(packet, log + settings):
        return "review"
    return _named(name) or ("review" if _SEVERITY_KEYS.search(log) else "research")


def prefix_of(log: str) -> str:
    """What the names of a run's config, dashboard and strategy start with."""
    return log[: max(log.lower().rfind("state"), 0)]


def _only_borrows_ratio(packet: Packet, own: bytes) -> bool:
    """Whether a run that reports a review's ratio is research all the same.

    Reviews borrow research's keys and file names too, and one that is taken for research loses
    its blockers. So no file may hold a blocker, nor any rating unless it was set up as research.
    """
    is_set_up = bool(_RESEARCH_SETUP.search(own))
    if not (is_set_up or _RESEARCH_KEYS.search(own)) or _SEVERITY_KEYS.search(own):
        return False
    return not any(
        _named(path.lower()) == "review"
        or _BLOCKING.search(file.content)
        or (not is_set_up and _RATED.search(file.content))
        for path, file in packet.files.items()
    )


def _is_state_log(name: str, content: bytes) -> bool:
    if "state" not in name:
        return False
    return bool(
        _LOOP_KEYS.search(content) or (_ITERATION.search(content) and _FOCUS.search(content))
    )


def _declared(content: bytes) -> Kind | None:
    modes = [mode.lower() for mode in _MODE.findall(content) or _STEM.findall(content)]
    if not modes:
        return None
    return "review" if 2 * modes.count(b"review") >= len(modes) else "research"


def _named(name: str) -> Kind | None:
    return "review" if "review" in name else "research" if "research" in name else None


def _kind_without_log(packet: Packet) -> Kind:
    """In doubt it is a review, which then reads UNKNOWN and holds back a merge."""
    names = [path for path in packet.files if "/" not in path]
    settings = [name for name in names if name.endswith(("config.json", "metadata.json"))]
    if declared := _declared(b"".join(packet.files[name].content for name in settings)):
        return declared
    kinds = set(map(_named, names)) - {None}
    if not kinds and packet.source.split("/")[-3:-1] == ["research", "lineages"]:
        is_blocked = any(_BLOCKING.search(file.content) for file in packet.files.values())
        return "review" if is_blocked else "research"
    return "research" if kinds == {"research"} else "review"
