"""`elsewise serve`."""

import os
import socket
import warnings

from elsewise import serve
from elsewise.cli import terminal
from elsewise.cli.options import Options
from elsewise.cli.preparation import prepare
from elsewise.cli.query_rows import all_rows
from elsewise.core.errors import InputError
from elsewise.serve.limits import check_installed, check_token, is_loopback

TOKEN = "ELSEWISE_TOKEN"


def run(options: Options) -> None:
    token = os.environ.get(TOKEN, "").strip() or None
    check_token(token, TOKEN)
    if token is None and not is_loopback(options.host):
        raise InputError(
            f"--host {options.host!r} is not loopback, so anyone who can reach it could read the data.",
            f"Set {TOKEN} to a long random secret, or leave out --host.",
        )
    check_installed()
    from elsewise.serve import server

    # Bound first, so that a port in use is refused before a model is trained. It listens only once it can answer.
    with _bound(options.host, options.port) as listener:
        setup = prepare(options)
        app = serve.app(
            setup.explainer(), setup.target, rows=all_rows(setup).named, token=token, earlier=options.earlier
        )
        listener.listen()
        host, port = listener.getsockname()[:2]
        terminal.show(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}/ until Ctrl-C.")
        warnings.simplefilter("ignore")  # a model's warning can quote a row
        server.run(app, listener)


def _bound(host: str, port: int) -> socket.socket:
    # Naming the protocol makes asyncio turn off Nagle's algorithm, which would delay each reply by 40 ms.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    if os.name == "posix":  # on Windows this would let two servers share a port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        cause = f"Port {port} of {host} cannot be used: {error.strerror}."
        raise InputError(cause, "Give another --port or --host. --port 0 takes any free one.") from error
    return listener
