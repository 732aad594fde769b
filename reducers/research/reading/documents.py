"""A run's config or registry, with the line on which each entry stands."""

import json
import re
from functools import cached_property
from typing import Any

from loopledger.reducers.deeploop.fields import as_dict, pick
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.sources import Source, SourceFile

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')


class Document:
    def __init__(self, file: SourceFile | None) -> None:
        self._file = file
        read = read_document(file)
        self.is_readable, self.fields = read is not None, read or {}

    def entries(self, *keys: str) -> list[tuple[Any, Source]]:
        """Some registries hold a count under the name of a list."""
        value = pick(self.fields, *keys)
        placed = ((item, self.source(item)) for item in (value if isinstance(value, list) else ()))
        return [(item, source) for item, source in placed if source]

    def source(self, entry: object) -> Source | None:
        """JSON parsers keep no positions, so an entry is found by its longest string."""
        strings = [one for one in (entry, *as_dict(entry).values()) if isinstance(one, str)]
        longest = max(strings, key=len, default="")
        spellings = (json.dumps(longest, ensure_ascii=escaped) for escaped in (False, True))
        line = next(filter(None, map(self._lines.get, spellings)), None)
        return self._file.source(line) if self._file else None

    @cached_property
    def _lines(self) -> dict[str, int]:
        lines = reversed(list(enumerate(self._file.lines if self._file else (), 1)))
        return {string: number for number, line in lines for string in _STRING.findall(line)}
