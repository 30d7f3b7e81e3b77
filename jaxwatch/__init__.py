"""Tracks JAX's performance. The interface is the command line: every module is private."""

import sys

if sys.platform == "win32":
    print("jaxwatch does not run on Windows itself, so run it in WSL 2.", file=sys.stderr)
    sys.exit(2)
