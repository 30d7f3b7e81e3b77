"""Levels from ratios: weighted least squares on the graph that comparisons make of revisions."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxwatch.analysis.links import LogRatio

Edge = tuple[int, int]


class Network:
    """The logarithm of each point's value, known only against the points of its own part."""

    def __init__(self, count: int, edges: Mapping[Edge, LogRatio]) -> None:
        from scipy.sparse.csgraph import connected_components  # Slow, and most commands need none.

        self._count = count
        self._lows, self._highs = np.array(list(edges), int).reshape(-1, 2).T
        self._weights = np.array([1 / estimate.variance for estimate in edges.values()])
        logs = np.array([estimate.log for estimate in edges.values()])
        parts, self.parts = connected_components(self._laplacian(np.zeros(count)))
        pull = np.zeros(count)
        np.add.at(pull, self._highs, self._weights * logs)
        np.add.at(pull, self._lows, -self._weights * logs)
        self.logs = _factors(self).solve(pull)
        misfit = self.logs[self._highs] - self.logs[self._lows] - logs
        # Where ratios around a loop do not multiply to one, they are worse than they claim.
        loops = len(edges) - count + parts
        self._doubt = max(1.0, float(self._weights @ misfit**2) / loops) if loops else 1.0

    def between(self, low: int, high: int) -> LogRatio | None:
        """Estimate the ratio of two points, or return None if no chain of pairs joins them."""
        if self.parts[low] != self.parts[high]:
            return None
        of_low, of_high = _covariances(self, low), _covariances(self, high)
        variance = max(0.0, of_low[low] + of_high[high] - 2 * of_low[high])
        return LogRatio(float(self.logs[high] - self.logs[low]), float(variance) * self._doubt)

    def _laplacian(self, diagonal: np.ndarray) -> Any:
        from scipy.sparse import csc_matrix

        low, high, weights, own = self._lows, self._highs, self._weights, np.arange(self._count)
        cells = np.concatenate([weights, weights, -weights, -weights, diagonal])
        places = np.r_[low, high, low, high, own], np.r_[low, high, high, low, own]
        return csc_matrix((cells, places), shape=(self._count, self._count))


@functools.lru_cache(maxsize=1)  # Those of every series would take more memory than the record.
def _factors(network: Network) -> Any:
    from scipy.sparse.linalg import splu

    pins = np.zeros(network._count)
    pins[np.unique(network.parts, return_index=True)[1]] = 1  # Each part's first point is at 0.
    return splu(network._laplacian(pins))


@functools.lru_cache(maxsize=256)
def _covariances(network: Network, point: int) -> np.ndarray:
    return np.asarray(_factors(network).solve(np.eye(1, network._count, point)[0]))
