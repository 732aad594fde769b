"""The search for bug classes that rows of schema version 2 report."""

from collections.abc import Mapping
from typing import Any

from loopledger.reducers.deeploop.fields import (
    as_count,
    as_dict,
    as_list,
    as_strings,
    pick,
    text_of,
)


class Search:
    """Feed it the iterations that are evidence, in order. Each dict is an ordered set."""

    def __init__(self) -> None:
        self.applies = False
        self.trivial = False
        self.mode = ""
        self.debt: dict[str, None] = {}
        self.uncovered: dict[str, None] = {}
        self.uncited: dict[str, None] = {}
        self._covered: set[str] = set()
        self._cited: set[str] = set()

    def add(self, fields: Mapping[str, Any]) -> None:
        self.applies |= as_count(pick(fields, "reviewDepthSchemaVersion")) == 2
        if scope := text_of(as_dict(pick(fields, "reviewDepthApplicability")), "scopeClass"):
            self.trivial = scope == "trivial"
        coverage = as_dict(pick(fields, "searchCoverage"))
        self.mode = text_of(coverage, "graphCoverageMode") or self.mode
        for name in as_strings(pick(coverage, "requiredBugClasses")):
            if name not in self._covered:
                self.uncovered[name] = None
            if name not in self._cited:
                self.uncited[name] = None
        for name in (*as_strings(coverage.get("covered")), *as_strings(pick(coverage, "ruledOut"))):
            self._covered.add(name)
            self.uncovered.pop(name, None)
        for entry in map(as_dict, as_list(pick(fields, "searchLedger"))):
            if name := text_of(entry, "bugClass"):
                self._add_entry(name, entry)

    def _add_entry(self, name: str, entry: Mapping[str, Any]) -> None:
        if text_of(entry, "disposition").lower() in ("deferred", "blocked"):
            self.debt[name] = None
        else:
            self.debt.pop(name, None)
        actions = map(as_dict, as_list(pick(entry, "searchActions")))
        if any(as_strings(pick(action, "evidenceRefs")) for action in actions):
            self._cited.add(name)
            self.uncited.pop(name, None)
