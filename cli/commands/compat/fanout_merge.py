from pathlib import Path
from typing import Any

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts
from loopledger.cli.compat_scripts import finish, script
from loopledger.compat.fanout import fanout_merge


@script("fanout-merge", exit_codes=(3, 1))
@compat_scripts.kind("--loop-type")
@compat_scripts.artifact_dir
@click.option("--enable-near-duplicate-dedup", is_flag=True, expose_value=False, help="Always on.")
def command(ledger: Ledger, kind: Any, artifact_dir: Path, keep_secrets: bool) -> None:
    """Merge the runs under lineages/, and write the merged registry.

    \b
    Example:
      loopledger compat fanout-merge --loop-type review --artifact-dir specs/cart/review
    """
    finish(fanout_merge(ledger, kind, artifact_dir, keep_secrets))
