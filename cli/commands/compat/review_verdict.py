from pathlib import Path

from loopledger import Ledger
from loopledger.cli.compat_scripts import file_option, finish, script
from loopledger.compat.deciding import review_verdict


@script("review-verdict", exit_codes=(2, 2))
@file_option("--registry-path", required=True, help="Checked, not trusted.")
@file_option("--state-log", required=True, help="The review's log.")
def command(ledger: Ledger, registry_path: Path, state_log: Path, keep_secrets: bool) -> None:
    """Print a review's verdict, recomputed from the ledger. Exits 0 even on FAIL.

    \b
    Example:
      loopledger compat review-verdict --state-log deep-review-state.jsonl \\
        --registry-path deep-review-findings-registry.json
    """
    finish(review_verdict(ledger, registry_path, state_log, keep_secrets))
