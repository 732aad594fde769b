"""How a stored ruling or answer names a finding.

It cites where the finding was recorded and never the reducer's id, since readers improve.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from loopledger.reducers.findings import Finding, Severity, is_far

_SNIPPET_CHARS_MAX = 200


class Citation(msgspec.Struct, frozen=True, omit_defaults=True):
    """A finding by its source event, line and title. The rest tells neighbours apart.

    `severity` is the one that the person saw. `twin` tells apart findings that agree in all else.
    """

    run: str
    event: str
    title: str
    severity: Severity
    path: str | None = None
    line: int | None = None
    file: str | None = None
    file_line: int | None = None
    alias: str | None = None
    snippet: str | None = None
    twin: int = 0
    line_hash: str | None = None


class Citations:
    """Turns positions in a list of findings into citations, and back."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self._findings = findings
        self._by_source: dict[tuple[str, int | None], dict[str, list[int]]] = defaultdict(dict)
        self._by_file: dict[tuple[str, str, str, str | None], list[int]] = defaultdict(list)
        # By id, so that twins are counted alike however a view has ordered its findings.
        for index, finding in sorted(enumerate(findings), key=lambda item: item[1].id):
            for place in dict.fromkeys((s.event, s.line) for s in finding.sources):
                self._by_source[place].setdefault(finding.title, []).append(index)
            for run, path in dict.fromkeys((s.run, s.path) for s in finding.sources if s.path):
                for title in _titles(finding):
                    self._by_file[run, path, title, finding.file].append(index)

    def cite(self, index: int) -> Citation:
        finding = self._findings[index]
        source = finding.sources[0]
        citation = Citation(
            source.run,
            source.event,
            finding.title,
            finding.severity,
            source.path,
            source.line,
            finding.file,
            finding.line,
            finding.aliases[0] if finding.aliases else None,
            _snippet(finding),
            line_hash=finding.line_hash,
        )
        return replace(citation, twin=self._fitting(citation).index(index))

    def find(self, citation: Citation) -> int | None:
        fitting = self._fitting(citation)
        if fitting:
            return fitting[citation.twin] if citation.twin < len(fitting) else None
        others = self._rewritten(citation) or self._retitled(citation)
        return others[0] if len(others) == 1 and not citation.twin else None

    def found(self, citations: Iterable[Citation]) -> list[Finding]:
        return [self._findings[at] for at in map(self.find, citations) if at is not None]

    def _fitting(self, citation: Citation) -> list[int]:
        at_source = self._by_source.get((citation.event, citation.line), {})
        found = at_source.get(citation.title, [])
        placed = [i for i in found if self._is_at_place(i, citation)]
        # A scanner's log may be one line long, so there the source alone identifies nothing.
        found = placed or [i for i in found if not self._findings[i].rule]
        return [i for i in found if citation.alias in self._findings[i].aliases] or found

    def _retitled(self, citation: Citation) -> list[int]:
        """A later iteration or a better reader may word a finding otherwise, or add to its path."""
        at_source = self._by_source.get((citation.event, citation.line), {})
        return [
            index
            for indexes in at_source.values()
            for index in indexes
            if (finding := self._findings[index]).line == citation.file_line
            and f"/{finding.file}".endswith(f"/{citation.file}")
            and citation.alias in (finding.aliases or [None])
        ]

    def _rewritten(self, citation: Citation) -> list[int]:
        """The same finding in a later version of the file that it was read from."""
        key = citation.run, citation.path or "", citation.title, citation.file
        found = self._by_file.get(key, [])
        found = [i for i in found if _snippet(self._findings[i]) == citation.snippet]
        moved = (i for i in found if _may_have_moved(self._findings[i], citation))
        return [i for i in found if self._is_at_place(i, citation)] or [*moved]

    def _is_at_place(self, index: int, citation: Citation) -> bool:
        finding = self._findings[index]
        return (finding.file, finding.line) == (citation.file, citation.file_line)


def _titles(finding: Finding) -> set[str]:
    """An earlier reader gave a scanner's result only one half of `Summary (Package: x)`."""
    subject = finding.description.partition("\n")[0].strip() if finding.rule else ""
    summary = finding.title.removesuffix(f" ({subject})")
    return {finding.title} if summary == finding.title else {finding.title, summary, subject}


def _may_have_moved(finding: Finding, cited: Citation) -> bool:
    """Far from where it was, only its code shows that it is the same."""
    is_same = (finding.snippet or finding.rule) and cited.line_hash in (None, finding.line_hash)
    return bool(is_same) or not is_far(finding.line, cited.file_line)


def _snippet(finding: Finding) -> str | None:
    return finding.snippet and finding.snippet[:_SNIPPET_CHARS_MAX]
