"""Counted calls, by their stacks."""

import contextlib

from jaxwatch.probe.measuring.instruments.sampler import Stacks


def leaf():
    pass


def steps():
    leaf()
    yield
    leaf()
    leaf()
    raise ValueError


def first(generator):
    next(generator)


def second(generator):
    with contextlib.suppress(ValueError):
        next(generator)
    leaf()


def test_a_call_counts_for_whoever_resumed_its_generator_and_an_exception_leaves_no_trace():
    # A worker of pytest-xdist runs each test within what looks like an import.
    with (stacks := Stacks(with_imports=True)).counting():
        first(generator := steps())
        second(generator)
    counted = {}
    for stack, count in stacks.answer()["stacks"]:
        own = [name.rpartition(".")[2] for name in stack if name.startswith(__name__)]
        if stack[-1].endswith(".leaf"):
            counted[" ".join(own[1:])] = count
    assert counted == {"first steps leaf": 1, "second steps leaf": 2, "second leaf": 1}
