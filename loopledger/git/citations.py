"""Places citations in a tree, and follows them to another, in a fixed number of git processes."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from loopledger.git.listing import LINK, SUBMODULE
from loopledger.git.repository import shown
from loopledger.git.trees import Tree
from loopledger.ledger.masking import mask
from loopledger.reducers.code.following import follow
from loopledger.reducers.code.model import Checkout, Cited, Code
from loopledger.reducers.code.paths import Match, Paths
from loopledger.reducers.code.placing import CANDIDATES_MAX, FileText, is_text, place

_UNTRACKED = "git knows it, but it is ignored, in a submodule or not in this tree"


class Placer:
    """Nothing is called false until every other reading of it has failed."""

    def __init__(self, tree: Tree, checkout: Checkout) -> None:
        self._tree, self._checkout = tree, checkout

    @cached_property
    def paths(self) -> Paths:
        files = self._tree.files
        ids = {path: files[path] for path in files.with_mode(LINK)}
        targets = self._tree.repository.blobs(ids.values())
        links = {path: shown(targets.get(id, b"/")) for path, id in ids.items()}
        return Paths(files, self._checkout, links, set(files.with_mode(SUBMODULE)))

    def place(self, citations: Iterable[Cited]) -> dict[Cited, Code]:
        placed = self._place(citations)
        if false := {cited: code for cited, code in placed.items() if code.is_false}:
            for cited, reason in self._excuses(false).items():
                placed[cited] = Code("unchecked", false[cited].path, reason=reason)
        return {cited: _in(self._tree, code) for cited, code in placed.items()}

    def files(self, names: Iterable[str]) -> dict[str, str | None]:
        """The file that each name means, or None if there is none. A doubtful one is left out."""
        matches = {name: self._match(name) for name in names}
        false = {
            Cited(n): Code("file_missing") for n, m in matches.items() if m.sure and not m.paths
        }
        absent = false.keys() - self._excuses(false).keys() if false else ()
        named = {n: m.paths[0] for n, m in matches.items() if m.exact or len(m.paths) == 1}
        return {**named, **{name: None for name in matches if Cited(name) in absent}}

    def _place(self, citations: Iterable[Cited]) -> dict[Cited, Code]:
        citations = list(dict.fromkeys(citations))
        matches = {file: self._match(file) for file in {cited.file for cited in citations}}
        paths = (path for one in matches.values() for path in one.paths[:CANDIDATES_MAX])
        texts = _texts(self._tree, paths)
        target = self._checkout.target
        return {cited: place(cited, matches[cited.file], texts, target) for cited in citations}

    def _match(self, file: str | None) -> Match:
        return self.paths.match(file) if file else Match(sure=False, reason="it gives no place")

    def _excuses(self, false: dict[Cited, Code]) -> dict[Cited, str]:
        repository = self._tree.repository
        excuses: dict[Cited, str] = {}
        missing = [cited for cited, code in false.items() if code.path is None]
        if missing:
            ignored = repository.paths("ls-files", "--others", "--ignored", "--exclude-standard")
            listed = repository.paths("ls-files", "--recurse-submodules")
            others = Paths({*ignored, *listed} - set(self._tree.files), self._checkout)
            excuses |= {c: _UNTRACKED for c in missing if others.match(c.file or "").paths}
        if paths := {code.path for code in false.values() if code.path}:
            filtered = repository.filtered(paths)
            reason = "git stores the file through a filter"
            excuses |= {cited: reason for cited, code in false.items() if code.path in filtered}
        if repository.has(base := self._checkout.merge_base):
            before = Placer(Tree.stored(repository, base), self._checkout)
            there = before._place(false)
            reason = "it cites the code as it was at the merge base"
            excuses |= {cited: reason for cited, code in there.items() if not code.is_false}
        return excuses


def follow_all(tree: Tree, origins: Sequence[Code]) -> list[Code]:
    """What became of each found place in this tree: it is `found`, `changed` or `unchecked`."""
    repository = tree.repository
    named = {id for code in origins for id in (code.blob, code.tree, code.commit) if id}
    here = {found[0] for found in repository.lookup(list(named)) if found}
    paths = _present_paths(tree, origins, here)
    edited = [(c, p) for c, p in zip(origins, paths, strict=True) if p and tree.blob(p) != c.blob]
    texts = _texts(tree, (path for _, path in edited))
    pairs = {(c.blob or "", tree.blob(p) or "") for c, p in edited if c.blob in here and p in texts}
    hunks = repository.hunks(sorted(pairs))

    def followed(origin: Code, path: str | None) -> Code:
        if path is None and origin.blob in here:
            return Code("changed", origin.path, text=origin.text, reason="the file was removed")
        if path is None:
            reason = "the file is gone, and this clone lacks the version that was cited"
            return Code("unchecked", origin.path, text=origin.text, reason=reason)
        if (blob := tree.blob(path)) == origin.blob:
            return Code("found", path, origin.line, origin.end_line, text=origin.text)
        return follow(origin, path, texts.get(path), hunks.get((origin.blob or "", blob or "")))

    return [_in(tree, followed(*pair)) for pair in zip(origins, paths, strict=True)]


def _present_paths(tree: Tree, origins: Sequence[Code], here: set[str]) -> list[str | None]:
    """Git is asked for renames once for each tree from which a cited file is gone."""
    renames: dict[str, dict[str, str]] = {}

    def path_of(origin: Code) -> str | None:
        if tree.blob(origin.path):
            return origin.path
        before = next((id for id in (origin.tree, origin.commit) if id and id in here), None)
        if before and before not in renames:
            renames[before] = tree.repository.renames(before, tree.id)
        renamed = renames[before].get(origin.path or "") if before else None
        if renamed or before == origin.tree:
            return renamed
        return tree.path_of(origin.blob)

    return list(map(path_of, origins))


def _texts(tree: Tree, paths: Iterable[str]) -> dict[str, FileText]:
    """Of those that can be read as text."""
    ids = {path: id for path in paths if (id := tree.blob(path))}
    contents = tree.repository.blobs(ids.values())
    texts = {id: FileText(data, mask(data)[0]) for id, data in contents.items() if is_text(data)}
    return {path: texts[id] for path, id in ids.items() if id in texts}


def _in(tree: Tree, code: Code) -> Code:
    return replace(code, commit=tree.commit, tree=tree.id, blob=tree.blob(code.path))
