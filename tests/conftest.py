import pytest
from hypothesis import settings
from projects import NOWHERE, Project
from scripted import script, scripted_project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def never_github(monkeypatch):
    monkeypatch.setenv("JAXWATCH_JAX_REPO", f"{NOWHERE}/jax.git")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """A project on the made-up JAX."""
    script(monkeypatch)
    return scripted_project(tmp_path)
