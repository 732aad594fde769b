"""What a result or a notification takes from its descriptor: a level, and the text of a message."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from loopledger.reducers.sarif.model import (
    Component,
    Invocation,
    Message,
    Override,
    Reference,
    Rule,
    ToolRun,
)

# `[text](1)` points at a related location, and other brackets are escaped beside such a link.
_LINK = re.compile(r"(?<![\w\\\])])\[([^\[\]\n]{1,200})\]\(\d{1,6}\)|\\([\[\]])")


class Descriptor(NamedTuple):
    """`owner` is its component's place among the extensions, where the driver comes last.

    `id` is the one by which it was referred to, which may go on past the rule's.
    """

    owner: int
    rule: Rule
    id: str = ""


class Descriptors:
    """Those that `listed` gives of each component: its rules, or its notifications."""

    def __init__(
        self,
        run: ToolRun,
        listed: Callable[[Component], Sequence[Rule] | None],
        overrides: Callable[[Invocation], Sequence[Override] | None],
    ) -> None:
        self._components = (*run.tool.extensions, run.tool.driver)
        self._listed = [listed(component) or () for component in self._components]
        self._named: dict[tuple[int | None, str], Descriptor] = {
            (scope, name): Descriptor(owner, rule)
            for owner, rules in enumerate(self._listed)
            for rule in rules
            for name in filter(None, (rule.id, rule.guid))
            for scope in (owner, None)
        }
        self._invocations = len(run.invocations)
        self._overridden: dict[tuple[int | None, str], dict[int, str]] = defaultdict(dict)
        for at, invocation in enumerate(run.invocations):
            for one in overrides(invocation) or ():
                found = self.find(one.descriptor)
                # A rule that no component lists is known by its id alone.
                key = (found.owner if found.rule.id else None, found.id or found.rule.id)
                if one.configuration.level:
                    self._overridden[key][at] = one.configuration.level

    def find(self, reference: Reference) -> Descriptor:
        """By index, guid or id. `R1/sub` is of the rule `R1`, unless it is a rule itself."""
        owner, id = self._owner(reference.tool_component), reference.id
        rules = self._listed[owner]
        indexed = rules[reference.index] if 0 <= reference.index < len(rules) else None
        # Two rules may have one id, and then the index tells which is meant.
        if indexed and id in ("", indexed.id):
            return Descriptor(owner, indexed, id)
        names = (reference.guid, id, "" if indexed else id.rpartition("/")[0])
        named = (self._named.get((scope, name)) for name in names for scope in (owner, None))
        return next(filter(None, named), Descriptor(owner, indexed or Rule()))._replace(id=id)

    def levels(self, descriptor: Descriptor, invocation: int | None) -> set[str | None]:
        """As that invocation was configured or, if it is not known which it was, as each was."""
        owner, rule, id = descriptor
        keys = ((owner, id), (None, id), (owner, rule.id))
        given = next(filter(None, map(self._overridden.get, keys)), dict[int, str]())
        default = rule.default_configuration.level
        if invocation is not None and 0 <= invocation < self._invocations:
            return {given.get(invocation, default)}
        return {*given.values(), *([] if given and len(given) == self._invocations else [default])}

    def text(self, message: Message, descriptor: Descriptor) -> str:
        rule, shared = descriptor.rule, self._components[descriptor.owner].global_message_strings
        template = rule.message_strings.get(message.id) or shared.get(message.id)
        text = message.text or message.markdown or (template or rule.short_description).text
        if message.arguments:
            given = {str(index): argument for index, argument in enumerate(message.arguments)}
            text = re.sub(r"\{(\d+)\}|([{}])\2", lambda m: m[2] or given.get(m[1], m[0]), text)
        return text.strip()

    def _owner(self, named: Reference | None) -> int:
        *extensions, _ = self._components
        if named is None or 0 <= named.index < len(extensions):
            return named.index if named else len(extensions)
        by_guid = (at for at, one in enumerate(extensions) if named.guid and one.guid == named.guid)
        by_name = (at for at, one in enumerate(extensions) if named.name and one.name == named.name)
        return next(by_guid, next(by_name, len(extensions)))


def without_links(text: str) -> str:
    return _LINK.sub(lambda link: link[1] or link[2], text) if "](" in text else text
