import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, progress
from loopledger.reading.display import show
from loopledger.reading.reviewers import reviewers_table


@options.command("reviewers")
@options.run_name("run", required=False, metavar="[MERGE]")
@options.at
def command(ledger: loopledger.Ledger, run: str | None, at: int | None, as_json: bool) -> None:
    """Show which reviewer is worth its cost, in a merge or across the ledger by executor.

    Counts the findings raised, found alone, confirmed by others, dismissed by people and falsely
    cited, beside the time spent. Only a finding that was merged is alone or confirmed.

    \b
    Example:
      loopledger reviewers
      loopledger reviewers checkout/merged
    """
    with progress("Reading") as report:
        found = loopledger.reviewers(ledger, run, at=at, progress=report)
    if as_json:
        print_json(found)
    else:
        show(reviewers_table(found))
