"""`asv preview`. asv's own prints a loopback address, and listens on every interface."""

import errno
import functools
import logging
import webbrowser
from collections.abc import Sequence
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from jaxwatch.asv_plugin.console import end_line
from jaxwatch.errors import JaxwatchError
from jaxwatch.project import Project

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"
_USUAL_PORTS = range(8080, 8085)


def preview(project: Project, _: Any, args: Any) -> None:
    """Serve the published site to this machine alone, until the user interrupts."""
    site = Path(args.html_dir or project.config.html_dir)
    if not site.is_dir():
        raise JaxwatchError("There is no site to show yet. Make it with 'asv publish'.")
    if not 0 <= args.port < 2**16:
        raise JaxwatchError(f"--port {args.port} is no port. Use a number from 1 to 65535.")
    with _server_for(site, [args.port] if args.port else _USUAL_PORTS) as server:
        address = f"http://{_LOOPBACK}:{server.server_port}/"
        log.info("Serving at %s. Press Ctrl-C to stop.", address)
        end_line()
        if args.browser:
            webbrowser.open(address)
        try:
            server.serve_forever()
        except KeyboardInterrupt:
            return


def _server_for(site: Path, ports: Sequence[int]) -> ThreadingHTTPServer:
    """Listen on the first of these ports that is free."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=str(site))
    for port in ports:
        try:
            return ThreadingHTTPServer((_LOOPBACK, port), handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise JaxwatchError(
        f"Another program listens on port {', '.join(map(str, ports))}. Choose one with --port."
    )
