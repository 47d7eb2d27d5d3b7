"""Searches of a directed graph given by its edges. Small graphs do without SciPy's slow import."""

import numpy as np

from tdcheck.oracles.arrays import Floats, Indices, Mask

_SMALL_SEARCH = 1000
_SMALL_CLOSURE = 100


def distances(tails: Indices, heads: Indices, *, origins: Mask) -> Floats:
    """The fewest edges from any origin to each node; infinite where there is no path."""
    n_nodes = len(origins)
    steps = np.where(origins, 0.0, np.inf)
    if n_nodes > _SMALL_SEARCH and origins.any():
        from scipy.sparse import csgraph, csr_matrix

        graph = csr_matrix((np.ones(len(tails)), (tails, heads)), shape=(n_nodes, n_nodes))
        return csgraph.dijkstra(
            graph, indices=np.flatnonzero(origins), unweighted=True, min_only=True
        )
    frontier, unseen, depth = origins, ~origins, 0
    while frontier.any():
        depth += 1
        found = np.zeros(n_nodes, dtype=bool)
        found[heads[frontier[tails]]] = True
        frontier = found & unseen
        unseen ^= frontier
        steps[frontier] = depth
    return steps


def strong_components(tails: Indices, heads: Indices, n_nodes: int) -> Indices:
    """A label for each node, equal for nodes that can reach each other."""
    if n_nodes > _SMALL_CLOSURE:
        from scipy.sparse import csgraph, csr_matrix

        graph = csr_matrix((np.ones(len(tails)), (tails, heads)), shape=(n_nodes, n_nodes))
        return csgraph.connected_components(graph, connection="strong")[1]
    paths = np.eye(n_nodes)
    paths[tails, heads] = 1
    for _ in range(n_nodes.bit_length()):
        paths = np.sign(paths @ paths)
    labels: Indices = (paths * paths.T).argmax(axis=1)
    return labels
