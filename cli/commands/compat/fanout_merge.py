from pathlib import Path
from typing import Any

import click

from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.commands.compat import _script
from loopledger.cli.commands.compat._script import Script, finish
from loopledger.compat.fanout import fanout_merge


@click.command("fanout-merge", cls=Script, exit_codes=(3, 1))
@_script.kind("--loop-type")
@_script.artifact_dir
@click.option("--enable-near-duplicate-dedup", is_flag=True, expose_value=False, help="Always on.")
@options.keep_secrets
@_script.as_json
@click.pass_obj
def command(ledger: Ledger, kind: Any, artifact_dir: Path, keep_secrets: bool) -> None:
    """Merge the runs under lineages/, and write the merged registry.

    \b
    Example:
      loopledger compat fanout-merge --loop-type review --artifact-dir specs/cart/review
    """
    finish(fanout_merge(ledger, kind, artifact_dir, keep_secrets))
