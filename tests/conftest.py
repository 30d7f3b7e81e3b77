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
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """A project on the made-up JAX."""
    script(monkeypatch)
    return scripted_project(tmp_path)
