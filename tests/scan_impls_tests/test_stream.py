import itertools
import re
import tracemalloc
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.tree_util import tree_map

from scan_impls import stream_scan


def add(total, x):
    return total + x, total + x


@pytest.mark.parametrize(("chunk_size", "sizes"), [(1, [1] * 7), (3, [3, 3, 1]), (1024, [7])])
def test_equals_one_long_scan(assert_same, chunk_size, sizes):
    def step(carry, x):
        # The second output is float16 only while the carry looks weakly typed.
        return carry / 2 + x["a"].sum() * x["b"], (carry + x["a"], carry * jnp.float16(2))

    xs = {"a": np.arange(14, dtype=np.float32).reshape(7, 2), "b": np.arange(7)}
    items = ({"a": a, "b": int(b)} for a, b in zip(xs["a"], xs["b"], strict=True))
    chunks = []
    carry = stream_scan(step, 1.0, items, chunks.append, chunk_size=chunk_size)
    assert [len(chunk[0]) for chunk in chunks] == sizes
    ys = tree_map(lambda *parts: np.concatenate(parts), *chunks)
    assert_same((carry, ys), lax.scan(step, 1.0, xs))


def test_length_takes_no_more_than_it_needs():
    numbers = itertools.count()
    assert stream_scan(add, 0, numbers, length=5, chunk_size=2) == 10
    assert stream_scan(add, 7, numbers, length=0) == 7
    assert next(numbers) == 5


def test_no_inputs_and_no_outputs():
    assert stream_scan(lambda c, _: (2 * c, None), 1, itertools.repeat(None), length=5) == 32


def test_an_input_may_depend_on_the_last_output():
    outputs = [np.ones(1, np.int32)]
    feedback = (outputs[step][0] for step in range(4))
    assert stream_scan(add, 1, feedback, outputs.append, chunk_size=1) == 16


def test_an_iterator_may_refill_one_array():
    def refilled():
        array = np.zeros(2, np.float32)
        for number in range(5):
            array[:] = number
            yield array

    chunks = []
    stream_scan(lambda c, x: (c, x), None, refilled(), chunks.append, chunk_size=2)
    assert np.concatenate(chunks)[:, 0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "items",
    [
        [np.float32(1), 2.0, np.float64(3), jnp.float32(4)],
        [1.0, np.float32(2), np.array(3.0)],
        [np.arange(4).reshape(2, 2), np.arange(4).reshape(2, 2).T],
        [jnp.bfloat16(1.5), jnp.bfloat16(2.5)],
        [True, False],
        [np.ones(0), np.ones(0)],
    ],
)
def test_items_arrive_unchanged(items):
    chunks = []
    stream_scan(lambda c, x: (c, x), None, items, chunks.append)
    assert chunks[0].tolist() == [np.asarray(item).tolist() for item in items]


def test_a_step_need_not_be_hashable():
    @dataclass
    class Scaled:
        scale: int

        def __call__(self, total, x):
            return total + self.scale * x, None

    assert stream_scan(Scaled(2), 0, [1, 2]) == 6


def test_memory_does_not_grow_with_the_length():
    def peak(steps):
        items = (np.ones(256, np.float32) for _ in range(steps))
        tracemalloc.start()
        try:
            stream_scan(add, np.zeros(256, np.float32), items, lambda ys: None, chunk_size=200)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(200)  # Compile first.
    assert peak(20_000) < 2 * peak(2000)


def test_an_iterator_that_raises_keeps_its_error_and_the_finished_chunks():
    def failing():
        yield from range(3)
        raise OSError("disk gone")

    chunks = []
    with pytest.raises(OSError, match="disk gone") as caught:
        stream_scan(add, 0, failing(), chunks.append, chunk_size=2)
    assert "item 3" in caught.value.__notes__[0]
    assert [chunk.tolist() for chunk in chunks] == [[0, 1]]


def test_a_callback_that_raises_stops_the_scan():
    numbers = itertools.count()
    with pytest.raises(ZeroDivisionError):
        stream_scan(add, 0, numbers, lambda ys: 1 / 0, chunk_size=2)
    assert next(numbers) == 2


@pytest.mark.parametrize(
    ("items", "options", "error"),
    [
        ([1, 2, 3], {"length": 5}, ValueError("ended after 3 of 5")),
        ([], {"length": 1}, ValueError("ended after 0 of 1")),
        (
            [{"a": np.ones(2, np.float32)}, {"a": np.ones(1, np.float32)}],
            {},
            ValueError("x['a'] is float32[2] in item 0 and float32[1] in item 1"),
        ),
        ([1, 2, 0.5], {"chunk_size": 2}, ValueError("int32[] in item 0 and float32[] in item 2")),
        ([(1, 2), (1, 2, 3)], {}, ValueError("structure of the first")),
        ([1, None], {}, TypeError("x of item 1 is None")),
        (["text"], {}, TypeError("x of item 0 is 'text'")),
        (None, {}, TypeError("`xs` must be iterable")),
        ([1], {"chunk_size": 0}, ValueError("`chunk_size` must be at least 1")),
        ([1], {"on_output": []}, TypeError("`on_output` must be callable")),
        ([np.ones(2)], {}, TypeError("carry goes in as")),
    ],
)
def test_bad_call(items, options, error):
    with pytest.raises(type(error), match=re.escape(str(error))):
        stream_scan(add, 0, items, **options)


def test_refuses_to_freeze_an_iterator_into_a_jitted_function():
    with pytest.raises(TypeError, match="cannot run under `jit`"):
        jax.jit(lambda: stream_scan(add, 0, [1, 2]))()
