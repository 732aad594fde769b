import click

import loopledger


@click.command("mcp")
@click.pass_obj
def command(ledger: loopledger.Ledger) -> None:
    """Serve the ledger to an agent as MCP tools, over standard input and output.

    \b
    Example:
      claude mcp add loopledger -- loopledger mcp
    """
    try:
        from loopledger.cli.mcp_server import build
    except ImportError as error:
        raise loopledger.BadInput(
            f"this needs the extra `mcp` ({error}): pip install '.[mcp]' in a clone"
        ) from None
    build(ledger).run("stdio")
