"""The templates, and the only ways in which recorded text becomes markup."""

import html
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from loopledger.projections.document import cell_text
from loopledger.projections.finding_tables import ruled
from loopledger.projections.output import folder_name
from loopledger.projections.site.prose import is_safe_link, to_html
from loopledger.projections.text import json_text, location, printable
from loopledger.reducers import wording
from loopledger.reducers.findings import Finding
from loopledger.reducers.sources import Source

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)
MARKDOWN_CHARS_MAX = 512 * 1024
_LINE_CHARS_MAX = 100_000
_CUT = "<em class=warn> … cut here; <code>loopledger restore</code> gives the whole line</em>"
# The bounds keep this linear.
_CODE_SPAN = re.compile(r"(?<!`)(`{1,4})(?!`)(.{1,600}?)(?<!`)\1(?!`)", re.DOTALL)


def markdown(text: str) -> Markup:
    if len(text) > MARKDOWN_CHARS_MAX:
        return Markup("<pre>{}</pre>").format(text)
    front, fence, rest = text.partition("\n---\n")
    if text.startswith("---\n") and fence:  # Front matter would read as one long heading.
        return Markup("<pre>{}</pre>").format(front[4:]) + Markup(to_html(rest))
    return Markup(to_html(text))


def inline(text: str) -> Markup:
    """For titles. Only code spans are read, since a `*` there is more often a glob."""
    if "`" not in text or len(text) > MARKDOWN_CHARS_MAX:
        return escape(text)
    return Markup(_CODE_SPAN.sub(_as_code, str(escape(text))))


def _as_code(span: re.Match[str]) -> str:
    code = span[2]
    return f"<code>{code[1:-1] if code[0] == code[-1] == ' ' and code.strip() else code}</code>"


def citation(source: Source, to_line: str | None, to_event: str | None) -> Markup:
    """Links to a source. A report has very many, and a template is several times slower."""
    place = location((source.path or "").rpartition("/")[2], source.line)
    line = f"{link_to(to_line, place, 'to-line')} " if place else ""
    event = link_to(to_event, f"event {source.seq}", "to-event")
    return Markup(f'<span class="cite">{line}{event}</span>')


def link_to(address: str | None, text: str, kind: str = "") -> Markup:
    """Without an address, only the text."""
    if not address:
        return Markup(f"<span>{escape(text)}</span>")
    classes = f' class="{kind}"' if kind else ""
    return Markup(f'<a{classes} href="{html.escape(address)}">{escape(text)}</a>')


@lru_cache(maxsize=256)  # Each page of a run has its name.
def path_name(name: str) -> Markup:
    """Many runs end in `review` or `results.tsv`, so the last two segments stand out."""
    segments = str(escape(name)).split("/")
    folder = "".join(f"{segment}/<wbr>" for segment in segments[:-2])
    return Markup(f'<span class="folder">{folder}</span><b>{"/<wbr>".join(segments[-2:])}</b>')


def numbered(lines: Sequence[str], first: int) -> Markup:
    """List items, each with the anchor of its line. A template is several times slower here."""
    items = (
        f"<li id=L{number}{' class=h' * line.startswith('#')}>"
        f"{html.escape(line[:_LINE_CHARS_MAX], quote=False)}{_CUT * (len(line) > _LINE_CHARS_MAX)}"
        for number, line in enumerate(lines, first)
    )
    return Markup("".join(items))


def number(value: float | None, digits: int = 15, sign: str = "") -> str:
    return "–" if value is None else wording.number(value, digits, sign)


def size(count: int) -> str:
    if count < 1000:
        return f"{count} B"
    return f"{count / 1e3:.1f} kB" if count < 1e6 else f"{count / 1e6:.1f} MB"


def rules(findings: Iterable[Finding]) -> list[str]:
    """A merged finding has that of each of its reports."""
    reports = (one for finding in findings for one in getattr(finding, "reports", [finding]))
    return list(dict.fromkeys(one.rule for one in reports if one.rule))


def best_source(finding: Finding) -> Source | None:
    """Where a finding is described in prose, or else where it was raised."""
    narrated = (s for s in finding.sources if s.line and (s.path or "").endswith(".md"))
    return next(narrated, next(iter(finding.sources), None))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("loopledger.projections.site"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "policy": POLICY,
        "location": location,
        "source_of": Source.of,
        "link_to": link_to,
    }
    environment.tests["safe_link"] = is_safe_link
    environment.filters |= {
        "markdown": markdown,
        "inline": inline,
        "path_name": path_name,
        "ruled": ruled,
        "rules": rules,
        "numbered": numbered,
        "number": number,
        "percentage": wording.percentage,
        "size": size,
        "cell": cell_text,
        "json": json_text,
        "slug": folder_name,
        "best_source": best_source,
        "block_kind": lambda block: type(block).__name__,
        "thousands": "{:,}".format,
        "brief": lambda run: "/".join(run.split("/")[-2:]),
        "minute": lambda time: time[:16].replace("T", " "),
    }
    return environment


def render(template: str, **context: Any) -> str:
    page = _environment().get_template(template).render(context)
    return printable(page.replace("\r\n", "\n"))
