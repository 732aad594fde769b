from pathlib import Path
from typing import Any

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts
from loopledger.cli.compat_scripts import PATH, finish, folder_option, script
from loopledger.compat.reducing import reduce_state


@script("reduce-state", exit_codes=(3, 3))
@click.argument("spec", type=PATH)
@folder_option("--artifact-dir", help="The packet, if it is elsewhere.")
@compat_scripts.kind("--mode", "--loop-type", required=False)
@click.option("--lenient", is_flag=True, help="Exit 0 despite a corrupt line or a missing config.")
@click.option("--create-missing-anchors", is_flag=True, expose_value=False, help="Always done.")
@click.option("--emit-resource-map", "resource_map", is_flag=True, help="Write that file too.")
def command(ledger: Ledger, /, spec: Path, **given: Any) -> None:
    """Write a packet's registry, dashboard and strategy from the ledger.

    \b
    Example:
      loopledger compat reduce-state specs/cart --emit-resource-map
    """
    answer = reduce_state(ledger, spec, **given)
    finish(answer, 0 if answer["status"] == "ok" else 2)
