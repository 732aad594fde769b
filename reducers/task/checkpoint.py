"""The syntax of a checkpoint file: front matter, sections, table rows and list items."""

from collections.abc import Iterator

import msgspec

from loopledger.reducers.markdown import Line, scan, scan_line, split_row, unescape

_FRONT_MATTER_CHARS_MAX = 2 << 20
_CELLS_MAX = 64
_SECTIONS = {
    "mining": "mining",
    "task tree": "tree",
    "node conclusion": "conclusions",
    "counter": "counters",
    "audit trail": "trail",
}


class Checkpoint(msgspec.Struct):
    """`problems` and `bad_front_matter` give a line that could not be read, and the cause."""

    fields: dict[str, str] = {}
    sections: dict[str, list[Line]] = {}
    problems: list[tuple[int, str]] = []
    bad_front_matter: tuple[int, str] | None = None


def parse(texts: list[str]) -> Checkpoint:
    found = Checkpoint()
    section: list[Line] = []
    body = _front_matter(texts, found)
    # A tree is often drawn in a code block.
    for line in scan(texts[body:], start=body + 1, read_code=True):
        title = line.text.lstrip("#0123456789.* ").casefold() if line.text[:1] == "#" else ""
        if name := next((n for start, n in _SECTIONS.items() if title.startswith(start)), None):
            section = found.sections.setdefault(name, [])
        elif line.kind not in ("blank", "fence"):
            section.append(line)
    return found


def _front_matter(texts: list[str], found: Checkpoint) -> int:
    """Fill in the fields, and return the number of lines that they take."""
    rules = (n for n, text in enumerate(texts) if text.rstrip() == "---")
    first, last = next(rules, None), next(rules, None)
    if first is None or last is None or any(text.strip() for text in texts[:first]):
        found.problems.append((1, "There is no front matter between two `---` lines"))
        return 0
    try:
        found.fields = _load_yaml("\n".join(texts[first + 1 : last]))
    except ValueError as error:
        cause, offset = error.args
        found.bad_front_matter = first + 2 + offset, f"The front matter {cause}"
    return last + 1


def _load_yaml(text: str) -> dict[str, str]:
    """Raises ValueError with the cause and its line, counted from 0."""
    import yaml

    if len(text) > _FRONT_MATTER_CHARS_MAX:
        raise ValueError(f"is over {_FRONT_MATTER_CHARS_MAX:,} characters", 0)
    try:
        # Nodes only: nothing is constructed, no alias is expanded, and every value stays text.
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        hint = 'Put each value in double quotes, and write a quote inside one as \\"'
        raise ValueError(f"is not valid YAML: {error.problem}. {hint}", line) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise ValueError(f"is not valid YAML: {str(error).splitlines()[0]}", 0) from None
    if not isinstance(root, yaml.MappingNode):
        raise ValueError("is not a YAML mapping of keys to values", 0)
    fields = {}
    for key, value in root.value:
        items = value.value if isinstance(value, yaml.SequenceNode) else [value]
        if isinstance(key, yaml.ScalarNode):
            joined = " ".join(item.value for item in items if isinstance(item, yaml.ScalarNode))
            # A pair of escaped surrogates becomes its character; half a pair cannot be printed.
            whole = joined.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            fields[key.value.lower()] = whole
    return fields


def plain(text: str) -> str:
    """Markdown text without its escapes, or the emphasis or code marks around all of it."""
    text = text.strip()
    for mark in ("**", "`"):
        if text.count(mark) == 2 and text.startswith(mark) and text.endswith(mark):
            text = text[len(mark) : -len(mark)].strip()
    return unescape(text)


def unbulleted(text: str) -> str:
    line = scan_line(text)
    return line.content if line.kind in ("item", "rule") else text


def cells_of(text: str) -> list[str]:
    return [plain(cell) for cell in split_row(text, _CELLS_MAX)]


def with_headers(lines: list[Line]) -> Iterator[tuple[Line, list[str] | None]]:
    """Each line with its table's header, or None. Headers and rules themselves are left out."""
    header, in_table = None, False
    for line in lines:
        if line.kind == "rule":
            continue
        if "|" not in line.text:
            in_table = False
            yield line, None
        # A rule between two rows does not make a header of the first, which would hide it.
        elif not in_table and line.is_header:
            header, in_table = cells_of(line.text), True
        elif not in_table or cells_of(line.text) != header:
            yield line, header
