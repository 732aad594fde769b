"""Options that several commands share."""

from pathlib import Path

import click

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")
at = click.option("--at", type=int, metavar="SEQ", help="As the ledger stood at this event.")
fence = click.option(
    "--fence", type=int, metavar="N", help="Refuse unless this is still the run's fence."
)
keep_secrets = click.option("--keep-secrets", is_flag=True, help="Do not mask credentials.")
out_folder = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder to write under.",
)
reason = click.option("--reason", default="", metavar="TEXT", help="Why, for the record.")
required_reason = click.option(
    "--reason", required=True, metavar="TEXT", help="Why, for the record."
)
start_key = click.option(
    "--key", help="Makes a retry safe: the same key and settings start one run."
)
