"""Whole rollover counts from scores of jumps and counts, by merging regions on their summed evidence.

`jump_scores` defines the scores.

A region is a set of samples whose counts are fixed relative to each other. Sure, consistent
squares of four samples make the first regions. A link between two regions sums the evidence
for each difference of their offsets; the scores of the counts link each region to a ground
region of offset 0. Regions join along their clearest links until only the ground is left.
"""

import numpy as np

from lightning_hdr.solvers.compiled import compiled
from lightning_hdr.solvers.jump_scores import STEPS_PER_NAT, count_score, jump_score, seam
from lightning_hdr.solvers.polish import polish

_REACH = 6
_SPAN = 2 * _REACH + 1  # A link scores this many differences; the outer two stand for all beyond.
_GROUND = 0
_UNSURE = 99

# Chosen on validation images. Scores and leads are in quarters of a nat.
_SURE = 24  # Lead at which a jump may join the first regions.
_BLOCK = 12  # Those stay inside squares of this side, so that one unseen edge cannot join two whole surfaces.
_JUMP_CAP, _COUNT_CAP = 28.0, 48.0  # The most that one sample can say against a value.
_COUNT_WEIGHT, _COUNT_DAMPING = 0.06, 0.4  # Neighbours' counts err together: n samples weigh n ** (1 - damping).
_CLIPPED_WEIGHT = 25.0  # A clipped area's border says little, so its own samples count this much more.
_FIRST_LEAD, _PATIENCE, _EASING = 12.0, 0.7, 0.7  # A region joins at lead * size ** patience, eased each round.


@compiled
def _find(parent: np.ndarray, offset: np.ndarray, node: int) -> tuple[int, int]:
    """Return a node's root, and the node's count minus the root's."""
    total = 0
    while parent[node] != node:
        above = parent[node]
        offset[node] += offset[above]
        parent[node] = parent[above]
        total += offset[node]
        node = parent[node]
    return node, total


@compiled
def _sure_steps(modulo: np.ndarray, scores: np.ndarray, period: int) -> np.ndarray:
    """Return the (H, W, 2) change of count to the right and down, or `_UNSURE`."""
    height, width = modulo.shape
    step = np.full((height, width, 2), _UNSURE, np.int8)
    for y in range(height):
        for x in range(width):
            for kind in range(2):
                if y + kind == height or x + 1 - kind == width:
                    continue
                # Nearly every jump is 0, and the few that are sure of another value can wait for the links.
                rival = max(scores[y, x, 0, kind], scores[y, x, 1, kind], scores[y, x, 2, kind])
                rival = max(rival, scores[y, x, 4, kind], scores[y, x, 5, kind], scores[y, x, 6, kind])
                if scores[y, x, 3, kind] - np.int64(rival) >= _SURE:
                    step[y, x, kind] = seam(modulo[y, x], modulo[y + kind, x + 1 - kind], period)
    return step


@compiled
def _first_regions(step: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Return each sample's region (from 1), its count within that region, and the number of regions."""
    height, width = step.shape[:2]
    parent, offset = np.arange(height * width, dtype=np.int32), np.zeros(height * width, np.int32)
    for y in range(height - 1):
        for x in range(width - 1):
            if (x + 1) % _BLOCK == 0 or (y + 1) % _BLOCK == 0:
                continue
            top, left, bottom, right = step[y, x, 0], step[y, x, 1], step[y + 1, x, 0], step[y, x + 1, 1]
            if max(top, left, bottom, right) == _UNSURE or top + right != left + bottom:
                continue
            corner = y * width + x
            for other, rise in ((corner + 1, top + 0), (corner + width, left + 0)):
                if parent[other] == parent[corner]:
                    continue
                (a, a_count), (b, b_count) = _find(parent, offset, corner), _find(parent, offset, other)
                if a < b:
                    parent[b], offset[b] = a, a_count + rise - b_count
                elif b < a:
                    parent[a], offset[a] = b, b_count - rise - a_count
            # No earlier square holds the fourth sample.
            parent[corner + width + 1], offset[corner + width + 1] = parent[corner], offset[corner] + top + right
    regions = 1
    for node in range(height * width):  # Parents come first, and already hold their region.
        above = parent[node]
        if above == node:
            parent[node] = regions
            regions += 1
        else:
            parent[node] = parent[above]
            offset[node] += offset[above]
    return parent.reshape(height, width), offset.reshape(height, width), regions


@compiled
def _jump_links(
    modulo: np.ndarray,
    scores: np.ndarray,
    period: int,
    region: np.ndarray,
    count: np.ndarray,
    ends: np.ndarray,
    votes: np.ndarray,
    links: int,
) -> int:
    """Append a link for each pair of neighbours in two regions; return the number of links."""
    height, width = modulo.shape
    for y in range(height):
        for x in range(width):
            for kind in range(2):
                v, u = y + kind, x + 1 - kind
                if v == height or u == width or region[y, x] == region[v, u]:
                    continue
                centre = count[y, x] - count[v, u] + seam(modulo[y, x], modulo[v, u], period)
                ends[links, 0], ends[links, 1], ends[links, 2] = region[y, x], region[v, u], centre
                top = -999.0
                for index in range(_SPAN):
                    votes[links, index] = jump_score(scores, y, x, kind, index - _REACH)
                    top = max(top, votes[links, index])
                for index in range(_SPAN):
                    votes[links, index] = max(votes[links, index] - top, -_JUMP_CAP)
                links += 1
    return links


@compiled
def _ground_links(
    modulo: np.ndarray,
    scores: np.ndarray,
    period: int,
    highest: int,
    region: np.ndarray,
    count: np.ndarray,
    ends: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Fill link r - 1 with the evidence for the offset of region r."""
    height, width = modulo.shape
    size = np.zeros(len(ends), np.int32)
    typical = (0, 1, 2, 3, 5, min(9, highest), highest)
    by_count = np.empty(10, np.float32)
    for y in range(height):
        for x in range(width):
            link = region[y, x] - 1
            size[link] += 1
            sampled = size[link] > 8  # From here on, every fourth sample speaks for four.
            if sampled and size[link] % 4:
                continue
            clipped = modulo[y, x] == period - 1
            best, top = 0, -999
            for label in range(7 if clipped else 6):
                if scores[y, x, label, 2] > top:
                    best, top = label, int(scores[y, x, label, 2])
            if size[link] == 1:
                ends[link, 0], ends[link, 1], ends[link, 2] = _GROUND, link + 1, typical[best] - count[y, x]
                votes[link] = 0
            share = (_CLIPPED_WEIGHT if best == 6 else 1.0) * (4 if sampled else 1)
            for k in range(10):
                by_count[k] = max(count_score(scores, y, x, k) - top, -_COUNT_CAP)
            for index in range(_SPAN):
                k = ends[link, 2] + count[y, x] + index - _REACH
                vote = by_count[min(k, 9)] if 0 <= k <= highest else -2 * _COUNT_CAP
                if clipped and k == highest:
                    vote = max(vote, scores[y, x, 6, 2] - top)
                votes[link, index] += share * vote
    for link in range(len(ends)):
        votes[link] *= _COUNT_WEIGHT / size[link] ** _COUNT_DAMPING


@compiled
def _clearest(votes: np.ndarray, link: int) -> tuple[int, float]:
    """Return a link's best difference, from its centre, and the lead over the second best."""
    best, first, second = 0, np.float32(-np.inf), np.float32(-np.inf)
    for index in range(_SPAN):
        vote = votes[link, index]
        second = max(second, min(vote, first))
        best = index if vote > first else best
        first = max(first, vote)
    return best - _REACH, float(first - second)


@compiled
def _peak(votes: np.ndarray, others: np.ndarray, shift: int) -> float:
    """Return the best sum of two links' votes in the first one's window; of equal ones, a central one wins."""
    best = -np.inf
    for index in range(_SPAN):
        best = max(best, votes[index] + others[min(max(index + shift, 0), _SPAN - 1)] - 1e-3 * abs(index - _REACH))
    return best


@compiled
def _combine(ends: np.ndarray, votes: np.ndarray, links: int, parent: np.ndarray, offset: np.ndarray) -> int:
    """Move links to their regions' roots and sum those between the same two, in place; return how many remain."""
    mask = (1 << int(np.log2(2 * links + 1) + 1)) - 1
    table = np.full(mask + 1, -1, np.int32)
    row = np.empty(_SPAN, np.float32)
    kept = 0
    for link in range(links):
        (a, a_count), (b, b_count) = _find(parent, offset, ends[link, 0]), _find(parent, offset, ends[link, 1])
        if a == b:
            continue
        centre = ends[link, 2] + a_count - b_count
        for index in range(_SPAN):
            row[index] = votes[link, index if a < b else _SPAN - 1 - index]
        if b < a:
            a, b, centre = b, a, -centre
        slot = (b * 8 + (a * 2654435761 >> 8 & 255)) & mask  # Nearby regions get nearby slots, which stay in the cache.
        while table[slot] >= 0 and (ends[table[slot], 0] != a or ends[table[slot], 1] != b):
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot] = kept
            ends[kept, 0], ends[kept, 1], ends[kept, 2] = a, b, centre
            for index in range(_SPAN):
                votes[kept, index] = row[index]
            kept += 1
            continue
        total = table[slot]
        shift = ends[total, 2] - centre
        if abs(shift) > 2 and _peak(row, votes[total], -shift) > _peak(votes[total], row, shift):
            for index in range(_SPAN):  # Keep the window that holds the peak of the sum.
                row[index], votes[total, index] = votes[total, index], row[index]
            ends[total, 2], shift = centre, -shift
        for index in range(_SPAN):
            votes[total, index] += row[min(max(index + shift, 0), _SPAN - 1)]
    return kept


@compiled
def _join(ends: np.ndarray, votes: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each region's offset, and the lead of the link that tied its group to the ground."""
    regions = len(size)
    parent, offset = np.arange(regions, dtype=np.int32), np.zeros(regions, np.int32)
    lead, chosen = np.zeros(regions, np.float32), np.zeros(regions, np.int32)
    joined, weakest, order = parent.copy(), np.full(regions, np.inf, np.float32), np.empty(regions, np.int32)
    joins, needed = 0, _FIRST_LEAD
    links = _combine(ends, votes, len(ends), parent, offset)
    while links:
        for link in range(links):
            lead[ends[link, 0]] = lead[ends[link, 1]] = -1
        for link in range(links):
            margin = _clearest(votes, link)[1]
            for side in range(2):
                if margin > lead[ends[link, side]]:
                    lead[ends[link, side]], chosen[ends[link, side]] = margin, link
        for link in range(links):
            for side in range(2):
                node = ends[link, side]
                if node == _GROUND or chosen[node] != link or lead[node] < int(needed * size[node] ** _PATIENCE):
                    continue
                (a, a_count), (b, b_count) = _find(parent, offset, ends[link, 0]), _find(parent, offset, ends[link, 1])
                if a != b:
                    rise = ends[link, 2] + _clearest(votes, link)[0] + a_count - b_count
                    low, high = min(a, b), max(a, b)
                    parent[high], offset[high] = low, rise if a < b else -rise
                    joined[high], weakest[high], order[joins] = low, lead[node], high
                    size[low] += size[high]
                    joins += 1
        links = _combine(ends, votes, links, parent, offset)
        needed *= _EASING
    for node in order[:joins][::-1]:
        weakest[node] = min(weakest[node], weakest[joined[node]])
    for node in range(regions):
        offset[node] = _find(parent, offset, node)[1]
    return offset, weakest


def solve_counts(modulo: np.ndarray, scores: np.ndarray, period: int, highest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return one channel's (H, W) rollover counts in [0, highest], and (H, W) leads in nats.

    Args:
        modulo: (H, W) int32 in [0, period).
        scores: As `jump_scores` describes.
        period: Counts per rollover.
        highest: The greatest possible rollover count.
    """
    if modulo.min() == modulo.max():  # Nothing in a constant image speaks for a rollover.
        return np.zeros_like(modulo), np.full(modulo.shape, np.inf, np.float32)
    region, count, regions = _first_regions(_sure_steps(modulo, scores, period))
    borders = np.count_nonzero(region[1:] != region[:-1]) + np.count_nonzero(region[:, 1:] != region[:, :-1])
    ends = np.empty((regions - 1 + borders, 3), np.int32)
    votes = np.empty((len(ends), _SPAN), np.float32)
    _ground_links(modulo, scores, period, highest, region, count, ends[: regions - 1], votes)
    _jump_links(modulo, scores, period, region, count, ends, votes, regions - 1)
    offset, lead = _join(ends, votes, np.bincount(region.ravel()))
    del ends, votes  # They are most of the memory.
    counts = (offset[region] + count).clip(0, highest)
    leads = (lead / STEPS_PER_NAT)[region]
    polish(counts, leads, modulo, scores, period, highest)
    return counts, leads
