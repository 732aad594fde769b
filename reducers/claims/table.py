"""Reads `findings-ledger.md`, whose rows are appended by hand and may stand anywhere."""

from collections.abc import Iterator

import msgspec

from loopledger.reducers.markdown import scan, split_row, unescape

COLUMNS = ("id", "claim", "source-url", "raw-pointer", "self-tag", "verdict", "confidence")
_ALIASES = {
    "#": "id",
    "url": "source-url",
    "source": "source-url",
    "pointer": "raw-pointer",
    "tag": "self-tag",
    "tags": "self-tag",
    "self-tags": "self-tag",
}


class ClaimRow(msgspec.Struct, frozen=True):
    """Cells by column, as written. Without `cells`, `problem` says why the line was not read."""

    line: int
    cells: dict[str, str] | None
    problem: str | None = None


def bare(cell: str) -> str:
    """A short value without its emphasis or code marks. A dash stands for nothing."""
    text = cell.strip("*` ") if cell.startswith(("*", "`")) else cell
    return "" if text in ("-", "–", "—") else unescape(text)


def read_rows(lines: list[str]) -> Iterator[ClaimRow]:
    columns: tuple[str, ...] | None = COLUMNS
    for line in scan(lines, read_code=True):
        number, text, cells = line.number, line.raw, split_row(line.raw)
        if not text.strip("-:| \t"):
            continue
        if len(cells) < 3 and line.kind != "row":
            if "raw/" in text and "#L" in text:
                yield ClaimRow(number, None, "it has a pointer but is not a row of the table")
        elif {"claim", "raw-pointer"} <= set(names := tuple(map(_column, cells))):
            columns = names
        elif "#L" not in text and line.is_header:
            columns = None
            yield ClaimRow(number, None, "this table has no claim and raw-pointer columns")
        elif columns or "#L" in text:
            yield _row(number, cells, columns or COLUMNS)


def _column(cell: str) -> str:
    name = "-".join(bare(cell.strip()).lower().replace("_", " ").split())
    return _ALIASES.get(name, name)


def _row(number: int, cells: list[str], columns: tuple[str, ...]) -> ClaimRow:
    claim, pointer, problem = columns.index("claim"), columns.index("raw-pointer"), None
    surplus = len(cells) - len(columns)
    if surplus > 0 and pointer > claim and "#L" in cells[pointer + surplus]:
        end = claim + surplus + 1
        cells = [*cells[:claim], "|".join(cells[claim:end]), *cells[end:]]
        problem = "the claim holds a bar; write it as \\|"
    elif any(cell.strip() for cell in cells[len(columns) :]):
        problem = f"it has {len(cells)} cells for {len(columns)} columns"
    named = dict.fromkeys(COLUMNS, "") | dict(zip(columns, map(str.strip, cells), strict=False))
    if not named["claim"]:
        return ClaimRow(number, None, "it has no claim")
    return ClaimRow(number, named, problem)
