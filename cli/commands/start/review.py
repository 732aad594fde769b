from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.start_options import kind_command, loop_options, start_run

_USUAL = ("target", "base", "dimensions", "max_iterations", "spec_folder")


class _StartReview(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {p.name: row for p in self.get_params(ctx) if (row := p.get_help_record(ctx))}
        with formatter.section("Options"):
            formatter.write_dl([rows.pop(name) for name in _USUAL])
        with formatter.section("More options"):
            formatter.write_dl(list(rows.values()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Reads `--stride a b` as `--stride a --stride b`: a click option has a fixed arity."""
        spread: list[str] = []
        for arg in args:
            if spread[-2:-1] == ["--stride"] and not arg.startswith("-"):
                spread.append("--stride")
            spread.append(arg)
        return super().parse_args(ctx, spread)


@kind_command("review", cls=_StartReview)
@click.option("--target", metavar="PATH", help="What to review. Required without --base.")
@click.option("--base", metavar="REV", help="Review what differs from the merge base with REV.")
@options.repeatable(
    "--dimensions",
    metavar="A,B",
    help="Dimensions to cover, or none. [correctness, security, traceability, maintainability]",
)
@options.repeatable(
    "--stride", metavar="ENTRY…", help="Also cover each entry point for the six STRIDE threats."
)
@click.option(
    "--checklist",
    metavar="TYPE|FILE",
    help="Also cover a release checklist: a file, or library, cli-tool, rest-api, web-app, "
    "model-or-dataset, prompt, documentation-site, infrastructure or paper.",
)
@click.option("--resource-map", metavar="FILE", help="Also cover each file that FILE lists.")
@options.repeatable(
    "--scope",
    "scope_files",
    metavar="PATH",
    help="A file, folder or glob where findings may lie. Repeatable. [the target]",
)
@click.option(
    "--security-sensitive/--no-security-sensitive",
    default=None,
    help="Need two stabilisation passes and a replay of each fix.",
)
@click.option("--max-iterations", type=int, metavar="N", help="The budget. [7]")
@click.option("--min-iterations", type=int, metavar="N", help="Do not converge sooner. [2]")
@click.option("--convergence", type=float, metavar="RATIO", help="The threshold. [0.10]")
@click.option("--stuck-threshold", type=int, metavar="N", help="Idle iterations allowed. [2]")
@loop_options
def command(ledger: loopledger.Ledger, /, run: str, **given: Any) -> None:
    """Open a review, which converges only when every cell is covered and every gate is open.

    \b
    Example:
      loopledger start review checkout --target src/checkout
    """
    start_run(ledger, "review", run, **given)
