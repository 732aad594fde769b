from pathlib import Path
from typing import Any

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts
from loopledger.cli.compat_scripts import PATH, finish, folder_option, script
from loopledger.compat.fanout import resource_map_only
from loopledger.compat.reducing import reduce_state


@script("reduce-state", exit_codes=(3, 3))
@click.argument("spec", type=PATH)
@folder_option("--artifact-dir", help="The packet, if it is elsewhere.")
@compat_scripts.kind("--mode", "--loop-type", required=False)
@click.option("--lenient", is_flag=True, help="Exit 0 despite a corrupt line or a missing config.")
@click.option("--create-missing-anchors", is_flag=True, expose_value=False, help="Always done.")
@click.option("--emit-resource-map", "resource_map", is_flag=True, help="Write that file too.")
@click.option(
    *("--fanout-resource-map-only", "map_only"),
    is_flag=True,
    help="At a research fan-out's root: write only its resource map.",
)
def command(ledger: Ledger, /, spec: Path, map_only: bool, **given: Any) -> None:
    """Write a packet's registry, dashboard and strategy from the ledger.

    \b
    Example:
      loopledger compat reduce-state specs/cart --emit-resource-map
    """
    if map_only and given["kind"] == "review":
        raise click.UsageError("--fanout-resource-map-only is not supported for a review.")
    if map_only:
        finish(resource_map_only(ledger, given["artifact_dir"] or spec, given["keep_secrets"]))
    answer = reduce_state(ledger, spec, **given)
    finish(answer, 0 if answer["status"] == "ok" else 2)
