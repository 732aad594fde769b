from pathlib import Path
from typing import Any

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts, options
from loopledger.cli.compat_scripts import Script, finish
from loopledger.compat.fanout import fanout_merge


@click.command("fanout-merge", cls=Script, exit_codes=(3, 1))
@compat_scripts.kind("--loop-type")
@compat_scripts.artifact_dir
@click.option("--enable-near-duplicate-dedup", is_flag=True, expose_value=False, help="Always on.")
@options.keep_secrets
@compat_scripts.as_json
@click.pass_obj
def command(ledger: Ledger, kind: Any, artifact_dir: Path, keep_secrets: bool) -> None:
    """Merge the runs under lineages/, and write the merged registry.

    \b
    Example:
      loopledger compat fanout-merge --loop-type review --artifact-dir specs/cart/review
    """
    finish(fanout_merge(ledger, kind, artifact_dir, keep_secrets))
