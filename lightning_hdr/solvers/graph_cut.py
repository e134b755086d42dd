"""Minimum cuts on a grid of four neighbours, by Boykov and Kolmogorov's two search trees (PAMI 2004).

Nodes are numbered row by row. Arcs 0 to 3 of a node lead right, left, down and up, so `arc ^ 1` is the way back.
"""

import numpy as np

from lightning_hdr.solvers.compiled import compiled

_TERMINAL, _ORPHAN = 4, 5  # What stands for the arc to the parent in nodes that have none.
_FREE, _SOURCE, _SINK = 0, 1, -1


@compiled
def _room(arcs: np.ndarray, steps: np.ndarray, side: int, child: int, arc: int) -> int:
    """Return the spare capacity between a node and the parent along `arc`, in the direction of its tree's flow."""
    return arcs[child + steps[arc], arc ^ 1] if side == _SOURCE else arcs[child, arc]


@compiled
def _augment(
    arcs: np.ndarray,
    terminals: np.ndarray,
    steps: np.ndarray,
    parent: np.ndarray,
    orphans: np.ndarray,
    node: int,
    arc: int,
) -> int:
    """Saturate the path through an arc from the source's tree to the sink's; return how many orphans that makes."""
    ends, flow, count = ((_SOURCE, node), (_SINK, node + steps[arc])), arcs[node, arc], 0
    for side, at in ends:
        while parent[at] != _TERMINAL:
            flow = min(flow, _room(arcs, steps, side, at, parent[at]))
            at += steps[parent[at]]
        flow = min(flow, side * terminals[at])
    arcs[node, arc] -= flow
    arcs[node + steps[arc], arc ^ 1] += flow
    for side, at in ends:
        while parent[at] != _TERMINAL:
            up = parent[at]
            arcs[at, up] += side * flow
            arcs[at + steps[up], up ^ 1] -= side * flow
            if _room(arcs, steps, side, at, up) == 0:
                parent[at], orphans[count] = _ORPHAN, at
                count += 1
            at += steps[up]
        terminals[at] -= side * flow
        if terminals[at] == 0:
            parent[at], orphans[count] = _ORPHAN, at
            count += 1
    return count


@compiled
def _depth(steps: np.ndarray, parent: np.ndarray, stamp: np.ndarray, depth: np.ndarray, now: int, node: int) -> int:
    """Return a node's distance from its terminal, or 0 if it hangs below an orphan; distances are noted on the way."""
    total, at = 0, node
    while stamp[at] != now:
        if parent[at] == _ORPHAN:
            return 0
        if parent[at] == _TERMINAL:
            stamp[at], depth[at] = now, 1
        else:
            total += 1
            at += steps[parent[at]]
    total += depth[at]
    for level in range(total, depth[at], -1):
        stamp[node], depth[node] = now, level
        node += steps[parent[node]]
    return total


@compiled
def _grow_trees(arcs: np.ndarray, terminals: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Push the greatest flow and return each node's tree. The outermost nodes must have no capacity."""
    nodes = len(terminals)
    tree, parent = np.sign(terminals).astype(np.int8), np.full(nodes, _TERMINAL, np.int8)
    stamp, depth = np.zeros(nodes, np.int64), np.ones(nodes, np.int32)
    queue, queued, orphans = np.empty(nodes, np.int32), tree != _FREE, np.empty(nodes, np.int32)
    head, tail, now = 0, np.count_nonzero(queued), 0
    queue[:tail] = np.flatnonzero(queued)
    while head < tail:
        node, count = np.int64(queue[head % nodes]), 0
        side = tree[node]
        for arc in range(4 if side != _FREE else 0):
            other = node + steps[arc]
            if _room(arcs, steps, side, other, arc ^ 1) == 0:
                continue
            if tree[other] == -side:
                start, way = (node, arc) if side == _SOURCE else (other, arc ^ 1)
                count = _augment(arcs, terminals, steps, parent, orphans, start, way)
                now += 1
                if count:
                    break
            elif tree[other] == _FREE or (stamp[other] <= stamp[node] and depth[other] > depth[node]):
                if tree[other] == _FREE and not queued[other]:
                    queue[tail % nodes], queued[other] = other, True
                    tail += 1
                tree[other], parent[other], stamp[other], depth[other] = side, arc ^ 1, stamp[node], depth[node] + 1
        if count == 0:
            queued[node] = False
            head += 1
        done = 0
        while done < count:
            orphan, best = np.int64(orphans[done % nodes]), nodes + 1
            side, found = tree[orphan], _ORPHAN
            done += 1
            for arc in range(4):
                if tree[orphan + steps[arc]] == side and _room(arcs, steps, side, orphan, arc):
                    distance = _depth(steps, parent, stamp, depth, now, orphan + steps[arc])
                    if 0 < distance < best:
                        best, found = distance, arc
            if found != _ORPHAN:
                parent[orphan], stamp[orphan], depth[orphan] = found, now, best + 1
                continue
            tree[orphan] = _FREE
            for arc in range(4):
                other = orphan + steps[arc]
                if tree[other] == side and _room(arcs, steps, side, orphan, arc) and not queued[other]:
                    queue[tail % nodes], queued[other] = other, True
                    tail += 1
                if tree[other] == side and parent[other] == arc ^ 1:
                    parent[other], orphans[count % nodes] = _ORPHAN, other
                    count += 1
    return tree


def minimum_cut(costs: np.ndarray, arcs: np.ndarray) -> np.ndarray:
    """Return the (H, W) booleans of least total cost; of several, those with the fewest set.

    Args:
        costs: (H, W) integers: what it costs to set a pixel, of either sign.
        arcs: (H, W, 4) integers from 0: what it costs to set a pixel but not its neighbour to the right, left,
            down and up. Arcs that leave the grid must be 0.
    """
    terminals = np.pad(-costs.astype(np.int32), 1)
    capacities = np.pad(arcs.astype(np.int32, copy=False), ((1, 1), (1, 1), (0, 0))).reshape(-1, 4)
    width = terminals.shape[1]
    trees = _grow_trees(capacities, terminals.ravel(), np.array([1, -1, width, -width]))
    return trees.reshape(terminals.shape)[1:-1, 1:-1] == _SOURCE
