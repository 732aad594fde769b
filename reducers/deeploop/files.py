"""What each file of a packet is, going by its path."""

import re

from loopledger.reducers.deeploop.recognition import LOGS, Kind, prefix_of
from loopledger.reducers.sources import Packet, Source, SourceFile

_NARRATIVE = re.compile(
    r"(?:iterations/(?:[^/]+/)*(?:[^/]*?iter(?:ation)?|[a-z]*)|(?:review-)?iter(?:ation)?)[-_ ]?"
    r"(\d{1,9})(?!\d)[^/]*(?:/[^/\d]+)?\.(?:md|markdown|txt)",
    re.IGNORECASE | re.ASCII,
)
_DELTA = re.compile(
    r"(?:deltas/(?:[^/]+/)*|iterations/(?=iter[a-z]*-\d+\.json))[^/\d]*(\d{0,9})[^/]*\.jsonl?",
    re.IGNORECASE | re.ASCII,
)
_PIVOT_LOG = re.compile(r"divergent/pivots/[^/]+/council/state\.jsonl")
FRONTIER = "frontier-nodes.jsonl"
_NOT_NARRATIVES = ("prompt.md", "prompt.markdown", "prompt.txt")
_PROSE = re.compile(
    r"(?:iterations|deltas)/.*|.*\.(?:md|markdown|mdx|txt|text|rst)"
    r"|.*(?:findings|(?:review|security|audit)[-_]report)(?:\.(?:jsonl?|ya?ml|[ct]sv|xml|pdf))?"
    r"|.*report\.html|review|report|notes",
    re.IGNORECASE,
)
# A link without an extension may be a folder.
_LINKED = re.compile(r"(?!.*(?:node_modules|venv|bin/))(?:.*/)?[^./]+|.*findings-registry\.json")
# Instructions, transcripts, earlier generations, and what is derived from the results.
_NOT_RESULTS = re.compile(
    r"prompt(?![-_ ]?injection)|archive|(?:^|/)logs?/"
    r"|(?:strategy|dashboard|resource-map|audit-trail)\.md$",
    re.IGNORECASE,
)
_REPORTS = {"review": "review-report.md", "research": "research.md"}


def narrative_path(number: int) -> str:
    return f"iterations/iteration-{number:03}.md"


def narrative_number(path: str) -> int | None:
    match = None if path.lower().endswith(_NOT_NARRATIVES) else _NARRATIVE.fullmatch(path)
    return int(match[1]) if match else None


def narratives_in(packet: Packet) -> dict[int, tuple[SourceFile, ...]]:
    found: dict[int, list[SourceFile]] = {}
    for path, file in packet.files.items():
        if (number := narrative_number(path)) is not None:
            found.setdefault(number, []).append(file)
    return {number: tuple(found[number]) for number in sorted(found)}


def deltas_in(packet: Packet) -> list[tuple[int | None, SourceFile]]:
    """Each delta file with the iteration that it is named for, in that order."""
    matches = ((_DELTA.fullmatch(path), file) for path, file in packet.files.items())
    found = [(int(match[1]) if match[1] else None, file) for match, file in matches if match]
    return sorted(found, key=lambda pair: (pair[0] is None, pair[0] or 0))


def pivots_in(packet: Packet) -> tuple[SourceFile, ...]:
    """The logs of a divergent run's changes of direction."""
    return tuple(file for path, file in packet.files.items() if _PIVOT_LOG.fullmatch(path))


def others_in(packet: Packet) -> tuple[SourceFile, ...]:
    """Files that could hold results, though their names say nothing of an iteration."""
    return tuple(
        file
        for path, file in packet.files.items()
        if _PROSE.fullmatch(path) and not (_NOT_RESULTS.search(path) or is_evidence(packet, path))
    )


def skipped_in(packet: Packet) -> tuple[Source, ...]:
    """The links that stand where results do, as a file or as a folder."""
    named = ((source, source.path or "") for source in packet.skipped)
    return tuple(
        source
        for source, path in named
        if (_PROSE.fullmatch(path) or _LINKED.fullmatch(path) or is_evidence(packet, path))
        and not _NOT_RESULTS.search(path)
    ) + tuple(source for source in packet.skipped if source.path == FRONTIER)


def is_report(path: str) -> bool:
    return path.removeprefix("../").lower() in _REPORTS.values()


def is_evidence(packet: Packet, path: str) -> bool:
    """Whether the file holds results, and is not just derived from them or a setting."""
    return (
        path == packet.log
        or is_report(path)
        or narrative_number(path) is not None
        or _DELTA.fullmatch(path) is not None
    )


def shares_folder(packet: Packet) -> bool:
    """Whether another run's log lies beside this one's, over the same iteration files."""
    logs = packet.files.keys() & LOGS
    return bool(packet.log and logs - {packet.log})


def own_file(packet: Packet, kind: Kind, suffix: str) -> SourceFile | None:
    """The run's own `config.json`, `dashboard.md`, `strategy.md` or `findings-registry.json`."""
    prefixes = [prefix_of(packet.log)] if packet.log else []
    if not shares_folder(packet):
        prefixes += [f"deep-{kind}-", "", "deep-research-"]
    elif prefixes != ["deep-review-"]:
        prefixes.append("")
    return _first(packet, [prefix + suffix for prefix in prefixes])


def report_in(packet: Packet, kind: Kind) -> SourceFile | None:
    return _first(packet, [_REPORTS[kind], f"../{_REPORTS[kind]}"])


def _first(packet: Packet, paths: list[str]) -> SourceFile | None:
    """A name in another letter case will do, if there is none as it should be."""
    for path in paths:
        alike = (file for name, file in packet.files.items() if name.lower() == path.lower())
        if file := packet.files.get(path) or next(alike, None):
            return file
    return None
