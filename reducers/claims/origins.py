"""Which sources trace to one author, organisation or study, and so do not corroborate."""

from collections.abc import Collection
from urllib.parse import urlsplit

from loopledger.reducers.claims.model import RawSource
from loopledger.reducers.findings import digest

_Key = tuple[str, str]


def origins(sources: Collection[RawSource]) -> dict[str, _Key]:
    """By source name, a value that is equal for the sources of one origin.

    Sources are linked by their declared origin, address or text. One that declares no origin is
    linked to all on its site, since only a declaration tells two studies in one archive apart.
    """
    parents: dict[_Key, _Key] = {}

    def root(key: _Key) -> _Key:
        while (parent := parents.setdefault(key, key)) != key:
            parents[key] = key = parents[parent]
        return key

    undeclared = {_site(source.url) for source in sources if not source.origin.strip()}
    for source in sources:
        site = _site(source.url)
        links = [
            ("origin", " ".join(source.origin.casefold().split())),
            ("url", source.url.partition("#")[0]),
            ("text", digest(source.text.strip())),
            ("site", f"//{site}" if site in undeclared else ""),
        ]
        for link in links:
            if link[1]:
                parents[root(("name", source.name))] = root(link)
    return {source.name: root(("name", source.name)) for source in sources}


def _site(url: str) -> str:
    try:
        host = urlsplit(url if "//" in url else f"//{url}").hostname
    except ValueError:
        return ""
    return (host or "").removeprefix("www.")
