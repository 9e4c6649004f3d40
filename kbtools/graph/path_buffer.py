"""The buffer that a search appends paths to, and the selection of a query's best paths in it."""

from typing import NamedTuple

import numpy as np

from kbtools.core.arrow import IntArray
from kbtools.graph.jit import jit_compile

RADIX_BITS = 7
RADIX = 1 << RADIX_BITS
HASH_MULTIPLIER = 1_000_003
HASH_MODULUS = 2**31 - 1


class PathBuffer(NamedTuple):
    steps: IntArray  # [capacity, 2 * max_hops + 1]
    costs: IntArray  # [capacity]
    top_k: int
    concept_ids: IntArray  # [node]. If not empty, only the best path of each concept sequence is kept.


@jit_compile
def select_top_k(buffer: PathBuffer, start: int, end: int) -> int:
    """Replace the rows `start:end` by the best `buffer.top_k` of them in sorted order, and return the new `end`."""
    steps = buffer.steps[start:end].copy()
    costs = buffer.costs[start:end].copy()
    order = _argsort_costs(costs)
    path_count = min(len(order), buffer.top_k)
    if len(buffer.concept_ids):
        path_count = _deduplicate(steps, buffer.concept_ids, path_count, order)
    for row in range(path_count):
        buffer.costs[start + row] = costs[order[row]]
        for column in range(steps.shape[1]):
            buffer.steps[start + row, column] = steps[order[row], column]
    return start + path_count


@jit_compile
def _deduplicate(steps: IntArray, concept_ids: IntArray, max_count: int, order: IntArray) -> int:
    """Move the first path of each concept sequence to the front of `order`; return how many, up to `max_count`.

    Consecutive nodes of one concept count once, so a detour through a plural is a duplicate of the direct path.
    """
    width = steps.shape[1] // 2 + 1
    sequences = np.empty((max_count, width), np.int32)
    hash_table = np.zeros(2 * max_count + 1, np.int32)  # Open addressing; 1-based rows of `sequences`.
    count = 0
    for row in order:
        if count == max_count:
            break
        length = 0
        hash_value = 0
        for column in range(0, steps.shape[1], 2):
            if steps[row, column] < 0:
                break
            concept_id = concept_ids[steps[row, column]]
            if length == 0 or sequences[count, length - 1] != concept_id:
                sequences[count, length] = concept_id
                length += 1
                hash_value = (hash_value + concept_id + 1) * HASH_MULTIPLIER % HASH_MODULUS
        for column in range(length, width):
            sequences[count, column] = -1
        slot = hash_value % len(hash_table)
        is_duplicate = False
        while hash_table[slot] and not is_duplicate:
            is_duplicate = True
            for column in range(width):
                is_duplicate &= sequences[hash_table[slot] - 1, column] == sequences[count, column]
            slot = (slot + 1) % len(hash_table)
        if not is_duplicate:
            order[count] = row
            count += 1
            hash_table[slot] = count
    return count


@jit_compile
def _argsort_costs(costs: IntArray) -> IntArray:
    """A stable radix sort, which on small integers is several times as fast as numba's argsort."""
    order = np.arange(len(costs), dtype=np.int32)
    next_order = np.empty(len(costs), np.int32)
    max_cost = costs.max() if len(costs) else 0
    shift = 0
    while max_cost >> shift:
        bucket_offsets = np.zeros(RADIX + 1, np.int32)
        for cost in costs:
            bucket_offsets[(cost >> shift & RADIX - 1) + 1] += 1
        for digit in range(RADIX):
            bucket_offsets[digit + 1] += bucket_offsets[digit]
        for row in order:
            digit = costs[row] >> shift & RADIX - 1
            next_order[bucket_offsets[digit]] = row
            bucket_offsets[digit] += 1
        order, next_order = next_order, order
        shift += RADIX_BITS
    return order
