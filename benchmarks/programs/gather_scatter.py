"""A graph network's message passing: a gather and a segment_sum over 30,000 edges."""

from typing import Any

import jax
import numpy as np


def pass_messages(nodes: Any, senders: Any, receivers: Any) -> Any:
    return jax.ops.segment_sum(nodes[senders] - nodes[receivers] / 2, receivers, len(nodes))


def build() -> Any:
    rng = np.random.default_rng(0)
    return pass_messages, (
        rng.standard_normal((5000, 16), "f"),
        *rng.integers(0, 5000, (2, 30_000), "i"),
    )


def with_numpy(nodes: Any, senders: Any, receivers: Any) -> Any:
    messages = nodes[senders] - nodes[receivers] / 2
    return np.stack([np.bincount(receivers, column, len(nodes)) for column in messages.T], axis=1)


EXPECTED_RESULT = with_numpy
