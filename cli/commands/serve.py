import sys
from importlib.util import find_spec

import click

import loopledger
from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.output import print_json, say, warn


@options.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=7878, show_default=True, help="0 for any."
)
@options.repeatable(
    "--allow-host",
    "names",
    metavar="NAME",
    help="Also answer requests that are addressed to this name. Repeatable.",
)
@click.option("--open", "launch", is_flag=True, help="Open the page in a browser.")
def command(
    ledger: Ledger, host: str, port: int, names: tuple[str, ...], launch: bool, as_json: bool
) -> None:
    """Show the ledger in a browser, read-only, and follow it as it grows.

    \b
    Example:
      loopledger serve --open
    """
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise loopledger.BadInput("`serve` needs the extra `web`: pip install '.[web]' in a clone")
    from loopledger.cli.server import Server

    with Server(ledger, host, port, names) as server:
        if not server.is_local:
            warn(f"there is no login: whoever can reach {host} can read the whole ledger")
        if as_json:
            print_json({"url": server.url})
        else:
            say(f"Serving {server.url} read-only. Ctrl-C stops it.")
        sys.stdout.flush()
        if launch:
            click.launch(server.url)
        server.run()
