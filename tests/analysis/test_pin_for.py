"""The requirement that avoids a regression."""

import pytest
from packaging.version import Version

from jaxwatch.analysis.avoid import pin_for


@pytest.mark.parametrize(
    ("bad", "fixed_in", "pin"),
    [
        ("0.2", "0.3", "jax!=0.2"),
        ("0.2 0.3 0.4", "0.5", "jax!=0.2,!=0.3,!=0.4"),
        ("0.2 0.3 0.4 0.5", "0.6", "jax>=0.6"),
        ("0.2", None, "jax<=0.1"),
    ],
)
def test_a_pin_excludes_a_few_releases_and_otherwise_sets_a_bound(bad, fixed_in, pin):
    versions = [Version(each) for each in bad.split()]
    assert pin_for(versions, Version("0.1"), fixed_in and Version(fixed_in)) == pin
