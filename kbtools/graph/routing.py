"""Edge routes that cross no node's box."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kbtools.core.arrow import FloatArray
from kbtools.graph.layout import BOX_HEIGHT, ROW_HEIGHT, Box

CLEARANCE = 2  # The least distance in pixels from a route to a box, which is also the spacing of collision samples.
PORT_MARGIN = 4  # The distance from a route's endpoint to its own box.
GAP_MARGIN = 10  # The distance to a box where a route crosses a row.
BENDS = (0, 36, -36, 72, -72, 110, -110, 160, -160, 220, -220, 300, -300)  # Control point offsets, by preference.
LABEL_PARAMETERS = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8)  # Candidate positions along a curve.
ROW_STRIDE = 1e9  # Wider than any drawing, so that `row * ROW_STRIDE + x` orders points by row and then by x.


class Route(NamedTuple):
    path_data: str  # The attribute `d` of an SVG path.
    label_positions: FloatArray  # [candidate, x/y], in order of preference.
    points: FloatArray  # [point, x/y]; their bounding box contains the route.


class EdgeRouter:
    """Routes an edge as the least bent quadratic curve that is free, or else through the gaps between boxes."""

    def __init__(self, boxes: Iterable[Box]) -> None:
        intervals = sorted((box.row * ROW_STRIDE + box.x - box.width / 2, box.width) for box in boxes)
        self._left_keys, widths = np.array([(-np.inf, 0), *intervals]).T
        self._right_keys = self._left_keys + widths
        self._used_bends = defaultdict[frozenset[str], list[int | None]](list)

    def route(self, source: Box, target: Box) -> Route:
        """Return a route from `source` to `target` that differs from the earlier routes between them."""
        used_bends = self._used_bends[frozenset((source.name, target.name))]
        parallel_index = len(used_bends)
        if source == target:
            used_bends.append(None)
            return _route_self_loop(source, parallel_index)
        for bend in BENDS:
            if bend not in used_bends:
                route = _route_curve(source, target, bend)
                if not self._collides(route.points):
                    used_bends.append(bend)
                    return route
        used_bends.append(None)
        return self._route_between_rows(source, target, parallel_index)

    def _collides(self, points: FloatArray) -> bool:
        x, y = points.T
        rows = np.rint(y / ROW_HEIGHT)
        keys = (rows * ROW_STRIDE + x)[np.abs(y - rows * ROW_HEIGHT) < BOX_HEIGHT / 2 + CLEARANCE]
        box_indices = np.searchsorted(self._left_keys, keys + CLEARANCE) - 1
        return bool((keys - CLEARANCE < self._right_keys[box_indices]).any())

    def _route_between_rows(self, source: Box, target: Box, parallel_index: int) -> Route:
        """Cross each row vertically in a gap, and move horizontally only in the empty bands between rows."""
        direction = 1 if target.row > source.row else -1
        port_offset = direction * (BOX_HEIGHT / 2 + PORT_MARGIN)
        shift = 5 * (parallel_index % 5 - 2)
        waypoints = [(source.x + shift, source.y + port_offset)]
        for row in range(source.row + direction, target.row, direction):
            fraction = (row - source.row) / (target.row - source.row)
            x = self._find_gap(row, source.x + fraction * (target.x - source.x) + shift)
            waypoints += [(x, row * ROW_HEIGHT - port_offset), (x, row * ROW_HEIGHT + port_offset)]
        end_offset = port_offset if target.row == source.row else -port_offset
        waypoints.append((target.x + shift, target.y + end_offset))

        points = np.rint(waypoints)
        path_data = "M{:.0f} {:.0f}".format(*points[0])
        for (start_x, start_y), (end_x, end_y) in pairwise(points):
            middle_y = (start_y + end_y) / 2 if start_y != end_y else start_y + direction * 12
            path_data += f"C{start_x:.0f} {middle_y:.0f} {end_x:.0f} {middle_y:.0f} {end_x:.0f} {end_y:.0f}"
        return Route(path_data, (points[::2] + points[1::2]) / 2, points)

    def _find_gap(self, row: int, x: float) -> float:
        """Return the nearest coordinate to `x` in `row` that is `GAP_MARGIN` from every box."""
        key = row * ROW_STRIDE + x
        box_index = np.searchsorted(self._left_keys, key + GAP_MARGIN) - 1
        left = self._left_keys[box_index] - GAP_MARGIN
        right = self._right_keys[box_index] + GAP_MARGIN
        if key >= right:
            return x
        return (left if key - left < right - key else right) - row * ROW_STRIDE


def _route_curve(source: Box, target: Box, bend: int) -> Route:
    centers = np.array([(source.x, source.y), (target.x, target.y)])
    # The normal does not depend on the edge's direction, so that opposite edges with different bends stay apart.
    dx, dy = (centers[1] - centers[0]) * (1 if source.name < target.name else -1)
    control = centers.mean(axis=0) + bend * np.array([-dy, dx]) / np.hypot(dx, dy)
    start = _find_port(source, control if bend else centers[1])
    end = _find_port(target, control if bend else centers[0])
    control_points = np.rint([start, control if bend else (start + end) / 2, end])
    max_speed = 2 * np.linalg.norm(np.diff(control_points, axis=0), axis=1).max()
    points = _evaluate_curve(control_points, np.linspace(0, 1, int(max_speed / CLEARANCE) + 2))
    return Route(_format_curve(control_points), _evaluate_curve(control_points, np.array(LABEL_PARAMETERS)), points)


def _route_self_loop(box: Box, parallel_index: int) -> Route:
    top = box.y - BOX_HEIGHT / 2 - PORT_MARGIN
    half_width = 8 + 4 * parallel_index
    points = np.rint([(box.x - half_width, top), (box.x, top - 26), (box.x + half_width, top)])
    return Route(_format_curve(points), np.array([(box.x + 70 * parallel_index, top - 16)]), points)


def _find_port(box: Box, point: FloatArray) -> FloatArray:
    """Return where the ray from the center of `box` to `point` leaves the box and its margin."""
    center = np.array([box.x, box.y])
    half_size = np.array([box.width, BOX_HEIGHT]) / 2 + PORT_MARGIN
    return center + (point - center) / max(1, *np.abs(point - center) / half_size)


def _evaluate_curve(control_points: FloatArray, parameters: FloatArray) -> FloatArray:
    basis = np.stack([(1 - parameters) ** 2, 2 * parameters * (1 - parameters), parameters**2], axis=1)
    return basis @ control_points


def _format_curve(control_points: FloatArray) -> str:
    return "M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}".format(*control_points.ravel())
