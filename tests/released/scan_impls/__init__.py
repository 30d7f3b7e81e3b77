"""Scans with `jax.lax.scan`'s signature and results, but other costs."""

from jax.lax import scan as _lax_scan

from scan_impls._buffer import buffer_scan
from scan_impls._checkpointed import checkpointed_scan
from scan_impls._concat import concat_scan
from scan_impls._indexed import indexed_scan
from scan_impls._linear import discounted_returns, linear_scan
from scan_impls._python import python_scan
from scan_impls._stream import stream_scan
from scan_impls._types import Scan as _Scan
from scan_impls._unrolled import unrolled_scan

# Keep this a literal of imported names: the tracker reads it without importing JAX.
IMPLEMENTATIONS: dict[str, _Scan] = {
    "lax": _lax_scan,
    "indexed": indexed_scan,
    "v1": concat_scan,
    "v2": buffer_scan,
    "python": python_scan,
    "unrolled": unrolled_scan,
    "checkpointed": checkpointed_scan,
}

__all__ = [
    "IMPLEMENTATIONS",
    "buffer_scan",
    "checkpointed_scan",
    "concat_scan",
    "discounted_returns",
    "indexed_scan",
    "linear_scan",
    "python_scan",
    "stream_scan",
    "unrolled_scan",
]
