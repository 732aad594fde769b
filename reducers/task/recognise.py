"""A checkpoint is a Markdown file with its front matter, or with its title."""

import re

from loopledger.ledger.errors import BadInput
from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.sources import Packet, is_binary

_FOLDER = "dev-deep"
_HEAD_BYTES = 64 << 10


def recognise(probe: Probe) -> Found | None:
    name = probe.name.lower()
    is_narrative = name.startswith("iteration-") and not probe.named and probe.folder != _FOLDER
    if not name.endswith(".md") or is_narrative:
        return None
    if probe.folder == _FOLDER and is_binary(probe.head()):
        raise BadInput("the file is not UTF-8 text; save it as UTF-8")
    return Found(whole_folder=False) if _is_checkpoint(probe.head()) else None


def reads(packet: Packet) -> bool:
    file = packet.files.get(packet.log)
    return file is not None and file.path.lower().endswith(".md") and _is_checkpoint(file.content)


def _is_checkpoint(content: bytes) -> bool:
    """The title must open the text: a page that quotes a checkpoint is not one."""
    head = content[:_HEAD_BYTES].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if head.startswith(b"---"):
        matter, *rest = re.split(rb"[\r\n]---", head, maxsplit=1)
        keys = {line.partition(b":")[0].strip() for line in matter.splitlines()}
        if {b"slug", b"requirement"} <= keys and keys & {b"budget", b"flags"}:
            return True
        head = b"".join(rest).lstrip()
    return re.match(rb"#[ \t]*dev[- ]deep state", head) is not None
