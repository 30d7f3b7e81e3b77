"""A package index on the loopback, and the wheels that it serves."""

import base64
import contextlib
import http.server
import io
import json
import threading
import zipfile

LISTING = "application/vnd.pypi.simple.v1+json"


def wheel(name, version, files=None, tag="py3-none-any", requires=()):
    buffer, info = io.BytesIO(), f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in (files or {f"{name}.py": ""}).items():
            archive.writestr(path, content)
        archive.writestr(
            f"{info}/METADATA", metadata + "".join(f"Requires-Dist: {r}\n" for r in requires)
        )
        archive.writestr(
            f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
        )
        archive.writestr(f"{info}/RECORD", "")
    return buffer.getvalue()


def listing(name, uploads, tag="py3-none-any"):
    """A project's page. `uploads` has the time of each version, or None."""
    named = {f"{name.replace('-', '_')}-{v}-{tag}.whl": time for v, time in uploads.items()}
    files = [
        {"filename": file, "url": f"../{file}", "hashes": {}} | ({"upload-time": t} if t else {})
        for file, t in named.items()
    ]
    return json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()


@contextlib.contextmanager
def serving(answer, logins=None):
    """Yield the address. `answer(index, name)` gives the body at /INDEX/NAME, or else None.

    `logins` has the user and password of each index that asks for them.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            index, name = self.path.strip("/").split("/")
            login = (logins or {}).get(index)
            if (
                login
                and self.headers["Authorization"] != f"Basic {base64.b64encode(login).decode()}"
            ):
                return self.send_error(401)
            if (body := answer(index, name)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if body.startswith(b"<") else LISTING)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_HEAD(self):
            self.send_error(405)

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
