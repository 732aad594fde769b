"""The viewer over HTTP. It needs the extra `web`."""

import socket
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import loopledger
from loopledger.viewer.site import POLICY, Answer, Viewer

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_WRONG_HOST = b"This server does not answer to that name. Start it with --allow-host NAME.\n"


def application(viewer: Viewer, names: Collection[str]) -> Starlette:
    """Only `names` are answered to, so a site that points its own name here reads nothing."""
    allowed = {name.lower().strip("[]") for name in names}

    def respond(request: Request) -> Response:
        if _host_name(request.headers.get("host", "")) in allowed:
            answer = viewer.answer(request.path_params["path"], request.query_params)
        else:
            answer = Answer(400, _WRONG_HOST, "text/plain")
        moved = {"Location": answer.location} if answer.location else {}
        return Response(answer.content, answer.status, _HEADERS | moved, answer.media_type)

    return Starlette(routes=[Route("/{path:path}", respond, methods=["GET"])])


def _host_name(header: str) -> str:
    name, colon, port = header.lower().rpartition(":")
    return (name if colon and port.isdecimal() else header.lower()).strip("[]")


class Server:
    """Listens from when it is made, so that `url` can be printed before `run` is called."""

    def __init__(
        self, ledger: loopledger.Ledger, host: str, port: int, names: Collection[str] = ()
    ) -> None:
        self._viewer = Viewer(ledger)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise loopledger.BadInput(
                f"cannot listen on {host} port {port}: {error.strerror}. Give another --host or "
                "--port; port 0 takes any that is free"
            ) from None
        address, port = self._socket.getsockname()[:2]
        self.is_local = ip_address(address).is_loopback
        shown = "localhost" if ip_address(address).is_unspecified else host
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}/"
        app = application(self._viewer, (*_LOOPBACK_NAMES, shown, *names))
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", server_header=False)
        )

    def run(self) -> None:
        with suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return, from another thread."""
        self._server.should_exit = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        self._viewer.close()
