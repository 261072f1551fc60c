"""``python -m docs``: build the site, failing on any warning, and optionally serve it."""

from __future__ import annotations

import argparse
import contextlib
import functools
import gc
import http.server
import shutil
import sys
from pathlib import Path

from sphinx.cmd.build import build_main

DOCS = Path(__file__).parent
BUILD = DOCS.parent / "build"
SITE = BUILD / "site"


def server(folder: Path, port: int) -> http.server.ThreadingHTTPServer:
    """A server of `folder` that only this machine can reach."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(folder))
    return http.server.ThreadingHTTPServer(("127.0.0.1", port), handler)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m docs", description="Build the site in build/site.")
    parser.add_argument("--serve", action="store_true", help="then serve it on 127.0.0.1")
    parser.add_argument("--port", type=int, default=8000, help="the port to serve on; 0 takes a free one")
    options = parser.parse_args()

    # Sphinx keeps millions of nodes, and Python would search them for garbage again and again.
    gc.set_threshold(500_000)
    shutil.rmtree(SITE, ignore_errors=True)
    if failed := build_main(["-W", "-n", "-q", "-E", "-d", str(BUILD / "doctrees"), str(DOCS), str(SITE)]):
        return failed
    print(f"Built {SITE / 'index.html'}")
    if options.serve:
        try:
            httpd = server(SITE, options.port)
        except (OSError, OverflowError) as error:
            parser.exit(1, f"cannot serve on port {options.port} ({error}); choose another with --port\n")
        print(f"Serving http://127.0.0.1:{httpd.server_port}/ until Ctrl-C", flush=True)
        with httpd, contextlib.suppress(KeyboardInterrupt):
            httpd.serve_forever()
    return 0


if __name__ == "__main__":
    sys.exit(main())
