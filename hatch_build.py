"""Puts the four top-level source folders into the wheel, as subpackages of `loopledger`.

A checkout has symbolic links for that, which an editable install and the type checker follow.
The wheel does not use them, since links do not survive every archive.
"""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Subpackages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            for folder in ("cli", "ledger", "projections", "reducers"):
                build_data["force_include"][folder] = f"loopledger/{folder}"
