from typing import Any

import click

import loopledger
from loopledger.cli.start_options import shared_options, start_loop


class _ManyEntries(click.Command):
    """Reads `--stride a b` as `--stride a --stride b`: a click option has a fixed arity."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for arg in args:
            if spread[-2:-1] == ["--stride"] and not arg.startswith("-"):
                spread.append("--stride")
            spread.append(arg)
        return super().parse_args(ctx, spread)


@click.command("review", cls=_ManyEntries)
@click.argument("run")
@click.option("--target", metavar="PATH", help="What to review. The one required setting.")
@click.option(
    "--dimensions",
    multiple=True,
    metavar="A,B",
    help="Dimensions to cover, or none. [correctness, security, traceability, maintainability]",
)
@click.option(
    "--stride",
    multiple=True,
    metavar="ENTRY…",
    help="Also cover each entry point for the six STRIDE threats.",
)
@click.option(
    "--checklist",
    metavar="TYPE|FILE",
    help="Also cover a release checklist: a file, or library, cli-tool, rest-api, web-app, "
    "model-or-dataset, prompt, documentation-site, infrastructure or paper.",
)
@click.option("--resource-map", metavar="FILE", help="Also cover each file that FILE lists.")
@click.option(
    "--scope",
    "scope_files",
    multiple=True,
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
@shared_options
@click.pass_obj
def command(ledger: loopledger.Ledger, /, run: str, **given: Any) -> None:
    """Open a review, which converges only when every cell is covered and every gate is open.

    \b
    Example:
      loopledger start review checkout --target src/checkout --stride "POST /refund"
    """
    start_loop(ledger, "review", run, **given)
