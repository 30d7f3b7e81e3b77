import functools
import http.server
import threading

import pytest
from hypothesis import settings
from projects import NEVER_OUTSIDE, Project
from scripted import script, scripted_project

LONGEST = ("test_scans_on_old_jax.py", "test_drop_ins.py", "test_gate.py", "test_case_commands.py")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither worker is left alone with one at the end."""
    items.sort(
        key=lambda item: (not any(map(item.path.match, LONGEST)), "slow" not in item.keywords)
    )


@pytest.fixture(autouse=True)
def never_outside(monkeypatch):
    for name, value in NEVER_OUTSIDE.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def serve_folder():
    """Gives a folder's address on the loopback. Its listings make a package index."""
    servers = []

    def serve(folder):
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
        servers.append(server := http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """A project on the made-up JAX."""
    script(monkeypatch)
    return scripted_project(tmp_path)
