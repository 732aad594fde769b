from pathlib import Path

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts, options
from loopledger.cli.compat_scripts import PATH, Script, finish
from loopledger.compat.deciding import review_verdict


@click.command("review-verdict", cls=Script, exit_codes=(2, 2))
@click.option(
    "--registry-path", required=True, type=PATH, metavar="FILE", help="Checked, not trusted."
)
@click.option("--state-log", required=True, type=PATH, metavar="FILE", help="The review's log.")
@options.keep_secrets
@compat_scripts.as_json
@click.pass_obj
def command(ledger: Ledger, registry_path: Path, state_log: Path, keep_secrets: bool) -> None:
    """Print a review's verdict, recomputed from the ledger. Exits 0 even on FAIL.

    \b
    Example:
      loopledger compat review-verdict --state-log deep-review-state.jsonl \\
        --registry-path deep-review-findings-registry.json
    """
    finish(review_verdict(ledger, registry_path, state_log, keep_secrets))
