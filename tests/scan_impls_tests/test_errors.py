"""Each drop-in rejects what `lax.scan` rejects, and names the offending value."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from scan_impls import checkpointed_scan

XS = np.ones(3, np.float32)


def keep(carry, x):
    return carry, x


BAD_CALLS = {
    "lengths differ": (
        (keep, 0, {"a": XS, "b": XS[:2]}),
        ValueError("xs['a'] is 3 and the leading axis of xs['b'] is 2"),
    ),
    "length differs": ((keep, 0, XS, 4), ValueError("`length` is 4 and the leading axis of xs")),
    "no length": ((keep, 0), ValueError("Pass `xs` or `length`")),
    "negative length": ((keep, 0, None, -1), ValueError("`length` must be at least 0")),
    "fractional length": ((keep, 0, None, 2.5), TypeError("`length` must be an integer")),
    "a list of numbers": ((keep, 0, [1.0, 2.0]), ValueError("xs[0] is 1.0")),
    "negative unroll": ((keep, 0, XS, None, False, -1), ValueError("`unroll` must be at least 0")),
    "no function": ((0, keep, XS), TypeError("`f` must be callable")),
    "no pair": ((lambda c, x: c, jnp.zeros(2), XS), TypeError("must return a pair")),
    "carry structure": ((lambda c, x: ([c], x), 0, XS), TypeError("structure of `init`")),
    "carry shape": (
        (lambda c, x: ({"h": jnp.zeros(2)}, x), {"h": 0.0}, XS),
        TypeError("carry['h'] goes in as float32[] and comes out as float32[2]"),
    ),
    "carry dtype": (
        (lambda c, x: ((c[0], c[1] + x), x), (0, np.int32(0)), XS),
        TypeError("carry[1] goes in as int32[] and comes out as float32[]"),
    ),
    "carry demoted": ((lambda c, x: (1, x), 0.5, XS), TypeError("comes out as int32[]")),
    "carry of an empty scan": (
        (lambda c, x: (XS, x), 0.0, XS[:0]),
        TypeError("comes out as float32[3]"),
    ),
}


@pytest.mark.parametrize(("args", "error"), BAD_CALLS.values(), ids=BAD_CALLS)
def test_bad_call(scan, args, error):
    with pytest.raises(type(error), match=re.escape(str(error))):
        scan(*args)


def test_traced_length(scan):
    with pytest.raises(TypeError, match="static argument"):
        jax.jit(lambda length: scan(keep, 0, None, length))(3)


def test_no_levels():
    with pytest.raises(ValueError, match="`levels` must be at least 1, but it is 0"):
        checkpointed_scan(keep, 0, XS, levels=0)
