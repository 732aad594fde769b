from pathlib import Path
from typing import Any

import click

from loopledger import Ledger
from loopledger.cli.compat_scripts import COUNT, file_option, finish, script
from loopledger.compat.deciding import review_verdict, verdict_of_counts

_MERGED = ("active_p0", "active_p1", "active_p2", "search_debt", "failed_gate_ids")


@script("review-verdict", exit_codes=(2, 2))
@file_option("--registry-path", help="Checked, not trusted.")
@file_option("--state-log", help="The review's log.")
@click.option("--active-p0", help="A merge's count, in place of the files.", **COUNT)
@click.option("--active-p1", help="Likewise.", **COUNT)
@click.option("--active-p2", help="Likewise.", **COUNT)
@click.option("--search-debt", help="Likewise.", **COUNT)
@click.option("--failed-gate-ids", metavar="JSON", help="The merge's array, unchanged.")
def command(
    ledger: Ledger, /, registry_path: Path | None, state_log: Path | None, **given: Any
) -> None:
    """Print a review's verdict, from the ledger or a merge's counts. Exits 0 even on FAIL.

    \b
    Example:
      loopledger compat review-verdict --state-log deep-review-state.jsonl \\
        --registry-path deep-review-findings-registry.json
    """
    missing = [f"--{name.replace('_', '-')}" for name in _MERGED if given[name] is None]
    if not missing:
        finish(verdict_of_counts(*(given[name] for name in _MERGED)))
    if len(missing) < len(_MERGED):
        raise click.UsageError(f"A merge's counts go together; add {', '.join(missing)}.")
    if registry_path is None or state_log is None:
        raise click.UsageError("Give --registry-path and --state-log, or a merge's counts.")
    finish(review_verdict(ledger, registry_path, state_log, given["keep_secrets"]))
