"""What the headings above a block say of it: where findings are raised, and at what severity."""

import re
from functools import lru_cache
from typing import Literal

import msgspec

from loopledger.reducers.findings import Severity
from loopledger.reducers.review.reading.blocks import Block
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.mention import Outcome
from loopledger.reducers.review.reading.outcomes import outcome_of, rerating_in
from loopledger.reducers.review.reading.vocabulary import is_finding_id, severity_in

Zone = Literal["findings", "recheck", "recap", "neutral"]

_FINDINGS = re.compile(r"\b(?:findings?|issues|defects|problems|bugs)\b")
_NEW = re.compile(r"(?<!no )\bnew\b(?!.*(?:ratio|info))")
# Sections about findings raised before, or by another run, or never.
_RECHECK = re.compile(
    r"ruled.out|dead.end|\bno (?:new )?\w* ?finding|non-finding|verifi(?!ed findings)|re-?check"
    r"|\bknown|prior\b"
    r"|previous|earlier|carried|carry|existing|regression check|checklist|adjudicat"
    r"|adversarial|reviewed|remediation|\b(?:resolved|closed|fixed)|\bclean\b|dedup|false.pos|retained|upheld"
    r"|withdrawn|rejected|dismissed|refuted|hypothes|fix validation|legend|rubric"
    r"|\bclosure|\boriginal\b|self-check|escalation check"
    r"|severity (?:scale|definitions|levels)"
)
# Sections that go over the findings again.
_RECAP = re.compile(
    r"summary|tally|\bcounts?\b|recommend|next|punch|cross-(?:ref|finding)|verdict|metrics|master"
    r"|\bratio\b|sources|coverage|\bplan\b|assessment|reflection|scorecard|convergence|status"
    r"|cumulative|registry|checks\b"
)
# Sections that say what should happen, and those whose items were raised before.
_PLAN = re.compile(r"recommend|next|\bplan\b|criteria|to.?do\b|action items")
CARRIED = re.compile(r"\b(?:carried|carry|refined|refinements?|unchanged|consolidated)\b", re.I)
_LABEL_WORD = (
    r"(?:findings?|issues?|items?|new|open|active|blockers?|blocking|critical|required|major"
    r"|suggest\w+|advisor\w+|minor|high|medium|low|important|must|should|fix(?:es)?|nice|to|have"
    r"|optional|recommended|severity|priority|non|by|this|iteration|improvements?|\d+)\b"
)
_LABEL = re.compile(rf"(?:{_LABEL_WORD}\W*+)*+")
_LEVEL = re.compile(r"(?<![\w-])p\d(?![\w-])")
_AFTER_NOTHING = (
    r"(?=\W*+$|[*_]*[.,;:)\]]| [(—–-]| (?:in|for|this|found|was|were|at|from|identified|on|beyond"
    r"|here|new|newly|observed|detected|so|yet|remain\w*|raised|noted|discovered|reported|to report"
    r"|confirmed|surfaced|added|under|within|after|during|that|by|p\d)\b)"
)
_THINGS = (
    r"(?:(?:finding|issue|blocker|suggestion|defect|regression|concern)s?|advisor(?:y|ies)|items"
    r"|fixes)"
)
_NOTHING = re.compile(
    r"\W*+(?:(?:findings|issues)\W++|there (?:are|were|is) )?"
    rf"(?:(?:none|n/a|nil|nothing){_AFTER_NOTHING}|(?:no|\d+)\W*+$|\d+ ?(?:\(|[,|/;]\W*+p\d)"
    rf"|no (?:new|additional|further|other) (?:[\w/-]+ ){{0,4}}{_THINGS}{_AFTER_NOTHING}"
    r"|(?:no|zero|\d+) (?:(?:new|net|active|open|additional|further|other|remaining|confirmed"
    r"|distinct|novel|or|p\d)\b\W{1,2}){0,5}"
    rf"(?:(?:[\w/-]+ )?(?:{_THINGS}|new|active|open|total){_AFTER_NOTHING}|(?<=p\d )|p\ds?\b))"
)


class Section(msgspec.Struct, frozen=True):
    """`outcome` is what a heading such as `Resolved findings` says of each id below it.

    A section is `emptied` by "None.", and then only items with an id inherit its severity. What
    is `planned` closes nothing, and what is `carried` was raised before.
    """

    zone: Zone = "neutral"
    severity: Severity | None = None
    off_scale: str | None = None
    outcome: Outcome | None = None
    emptied: bool = False
    planned: bool = False
    carried: bool = False


def says_nothing(text: str) -> bool:
    """`None.`, `No new P1 findings` or a bare count. `No timeout on the socket` is a finding."""
    return _NOTHING.match(text[:200].lower()) is not None


def is_label(block: Block, lead: Lead) -> bool:
    """Whether a block only names the section below it, like `### P1 (Required)` or `P1:`."""
    if lead.alias or block.kind == "row" or block.role:
        return False
    title = re.sub(r"\(.*", "", lead.title.lower())
    only_labels = _LABEL.fullmatch(title) is not None
    described = any(child.role in ("title", "claim", "place") for child in block.children)
    if block.kind != "heading":
        if described or lead.detail or any(child.role for child in block.children):
            return False
        caption = block.kind == "line" and lead.bold and len(title.split()) <= 3
        return caption or (only_labels and bool(lead.severity or title))
    if only_labels and "findings" in title:
        return True
    if described or any(child.role in ("severity", "evidence") for child in block.children):
        return False
    words = len(title.split())
    set_off = re.search(r"P\d\W*[\]:—–-]", block.text) is not None
    if only_labels or words <= (2 if set_off or not lead.severity else 3):
        return True
    return _holds_items(block) or (not set_off and bool(lead.severity and _FINDINGS.search(title)))


def _holds_items(heading: Block) -> bool:
    for child in heading.children[:3]:
        lead = Lead() if child.kind == "json" else read_lead(child.text)
        if not lead.refers and (lead.severity or is_finding_id(lead.alias or "")):
            return True
    first = heading.children[:1]
    labelled = re.match(rf"\W*p\d\W+{_LABEL_WORD}", heading.text.lower())
    return any(says_nothing(c.text) or (labelled and c.kind == "bullet") for c in first)


def enter(section: Section, block: Block, lead: Lead) -> Section:
    """The section that a heading, or a line that serves as one, opens."""
    text = block.text[:160].lower()
    name = re.sub(r"\(.*| [—–-] .*", "", text).lstrip("0123456789. ")
    if block.depth == 1 and not _LABEL.fullmatch(lead.title.lower()):
        return Section()
    of_findings = _FINDINGS.search(name) is not None
    levels = set(_LEVEL.findall(text))
    rating = (lead.severity, lead.off_scale) if lead.severity else None
    if len(levels) > 1:
        rating = None
    elif of_findings and not rating and not name.startswith("no "):
        rating = severity_in(levels.pop() if levels else name.partition(" ")[0])
    zone = section.zone
    if name == "findings" or (of_findings and _NEW.search(name) and not name.startswith("no ")):
        zone = "findings"
    elif not re.match(r"findings(?! reviewed| summ| carr| from)", name) and (own := _zone_of(name)):
        zone = "recheck" if zone == "recheck" else own
    elif zone == "neutral" and (of_findings or rating):
        zone = "findings"
    inherited = (section.severity, section.off_scale) if zone == "findings" else (None, None)
    return Section(
        zone,
        *(rating or inherited),
        _outcome_of_section(name) or section.outcome,
        planned=zone != "findings" and (section.planned or bool(_PLAN.search(name))),
        carried=section.carried or bool(CARRIED.search(text) and not _NEW.search(text)),
    )


@lru_cache(maxsize=256)  # Every narrative of a run has much the same headings.
def _zone_of(name: str) -> Zone | None:
    return "recheck" if _RECHECK.search(name) else "recap" if _RECAP.search(name) else None


@lru_cache(maxsize=256)
def _outcome_of_section(name: str) -> Outcome | None:
    """Not `Ruled out`, which lists hypotheses about findings, nor `Closed-finding checks`."""
    if name.startswith("downgraded to"):
        return rerating_in(name)
    match = re.fullmatch(r"(?:findings )?([a-z]+|false positive)s?(?: findings| issues)?", name)
    outcome = outcome_of(match[1]) if match else None
    return outcome if outcome and outcome.closes else None
