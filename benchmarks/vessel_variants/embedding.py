"""The locally linear embedding penalty: each centre should move as the neighbours that reconstruct it do."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from anatreg.points import OrientedPoints

NEIGHBOURS, MOST_HOPS = 5, 3
RIDGE = 1e-3  # of the trace: five neighbours in three dimensions leave the weights open
NONE = -1


def embedding_residuals(centres: np.ndarray, vessels: OrientedPoints, kind: str) -> sparse.csr_array:
    """(M, M): I - L, where row j of L rebuilds centre j from its neighbours. The `centres` lie on the `vessels`."""
    nearest = _along_vessels(centres, vessels) if kind == "geodesic" else _nearest(centres, NEIGHBOURS)
    is_real = nearest != NONE
    offsets = (centres[nearest] - centres[:, None]) * is_real[..., None]
    gram = offsets @ offsets.swapaxes(1, 2)
    gram += (RIDGE * np.trace(gram, axis1=1, axis2=2) + 1e-30)[:, None, None] * np.eye(NEIGHBOURS)
    weights = np.linalg.solve(gram, is_real[..., None].astype(float))[..., 0]
    rows = np.nonzero(is_real)[0]
    shares = weights[is_real] / weights.sum(axis=1)[rows]
    rebuilt = sparse.csr_array((shares, (rows, nearest[is_real])), shape=(len(centres),) * 2)
    return sparse.diags_array(is_real.any(axis=1).astype(float)).tocsr() - rebuilt


def _nearest(points: np.ndarray, count: int) -> np.ndarray:
    return KDTree(points).query(points, count + 1)[1][:, 1:]


def _along_vessels(centres: np.ndarray, vessels: OrientedPoints) -> np.ndarray:
    """(M, NEIGHBOURS): the centres fewest hops away along the graph, then `NONE` on a piece that has too few."""
    hop = _adjacent_centres(centres, vessels)
    reach, closeness = hop, hop
    for _ in range(MOST_HOPS - 1):
        reach = (reach @ hop).sign()
        closeness = closeness + reach
    links = closeness.tocoo()
    is_other = links.row != links.col
    rows, columns = links.row[is_other], links.col[is_other]
    order = np.lexsort((np.linalg.norm(centres[rows] - centres[columns], axis=1), -links.data[is_other], rows))
    rows, columns = rows[order], columns[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    nearest, is_kept = np.full((len(centres), NEIGHBOURS), NONE), ranks < NEIGHBOURS
    nearest[rows[is_kept], ranks[is_kept]] = columns[is_kept]
    return nearest


def _adjacent_centres(centres: np.ndarray, vessels: OrientedPoints) -> sparse.csr_array:
    """Each centre owns the stretch of vessel nearest to it along the graph, and touches itself and the next owners."""
    points, edges = vessels.positions, vessels.edges
    if edges is None:  # bare points have no graph, so each is joined to its two nearest
        edges = np.column_stack([np.arange(len(points)).repeat(2), _nearest(points, 2).ravel()])
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    graph = sparse.csr_matrix((lengths, edges.T), shape=(len(points),) * 2)
    seats = KDTree(points).query(centres)[1]
    sources = dijkstra(graph, directed=False, indices=np.unique(seats), min_only=True, return_predecessors=True)[2]
    seated = np.full(len(points), NONE)
    seated[seats] = np.arange(len(centres))
    owners = seated[sources[edges[sources[edges[:, 0]] >= 0]]]
    touching = sparse.csr_array((np.ones(len(owners)), owners.T), shape=(len(centres),) * 2)
    return (touching + touching.T + sparse.eye_array(len(centres))).sign()
