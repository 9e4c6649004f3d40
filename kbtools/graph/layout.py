"""Node positions for drawings. Boxes lie on equally spaced rows and never overlap, which edge routing relies on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import networkx as nx
import numpy as np
lazy import scipy.optimize

from kbtools.core.arrow import FloatArray
from kbtools.language.names import Triple

# All lengths are in pixels.
PAGE_WIDTH = 1150
COLUMN_WIDTH = 290
ROW_HEIGHT = 62
BOX_HEIGHT = 26
BOX_PADDING = 18
MIN_BOX_GAP = 80
CHARACTER_WIDTH = 7.4
MAX_LABEL_LENGTH = 28


class Box(NamedTuple):
    name: str
    x: float  # Of the center.
    row: int

    @property
    def y(self) -> float:
        return self.row * ROW_HEIGHT

    @property
    def label(self) -> str:
        return self.name if len(self.name) <= MAX_LABEL_LENGTH else self.name[: MAX_LABEL_LENGTH - 1] + "…"

    @property
    def width(self) -> float:
        return CHARACTER_WIDTH * len(self.label) + BOX_PADDING


def lay_out_paths(node_sequences: Sequence[Sequence[str]], triples: Sequence[Triple]) -> dict[str, Box]:
    """Put sources in the first column, targets in the last, and each other node at the hop where it first occurs."""
    max_hops = max(map(len, node_sequences), default=2) - 1
    column_by_node = {nodes[0]: 0 for nodes in node_sequences} | {nodes[-1]: max_hops for nodes in node_sequences}
    endpoint_count = len(column_by_node)
    for nodes in node_sequences:
        for column, node in enumerate(nodes):
            column_by_node.setdefault(node, column)
    has_direct_edge = any(len(nodes) == 2 for nodes in node_sequences)
    graph = nx.Graph([(head, tail) for head, _, tail in triples])
    boxes = dict[str, Box]()
    for column in range(max_hops + 1):
        column_nodes = [node for node, node_column in column_by_node.items() if node_column == column]
        column_nodes.sort(key=lambda node: _compute_barycenter(graph, node, boxes))
        first_row = -((len(column_nodes) - 1) // 2)
        if 0 < column < max_hops and has_direct_edge:
            first_row = endpoint_count // 2 + 1  # Below the endpoints, so that their direct edges are straight.
        boxes |= {node: Box(node, column * COLUMN_WIDTH, row) for row, node in enumerate(column_nodes, first_row)}
    return boxes


def _compute_barycenter(graph: nx.Graph, node: str, boxes: Mapping[str, Box]) -> float:
    return fmean([boxes[neighbor].row for neighbor in graph[node] if neighbor in boxes] or [0])


def lay_out_graph(triples: Sequence[Triple]) -> dict[str, Box]:
    """Lay out each connected component by Kamada-Kawai, and pack the components from left to right in shelves."""
    graph = nx.Graph([(head, tail) for head, _, tail in triples])
    boxes = dict[str, Box]()
    left = 0.0
    top_row = 0
    next_top_row = 0
    for nodes in sorted(nx.connected_components(graph), key=len, reverse=True):
        component = nx.Graph((head, tail) for head, tail in graph.edges if head in nodes)
        component_boxes = _snap_to_rows(list(component), _compute_positions(component))
        min_x = min(box.x - box.width / 2 for box in component_boxes)
        width = max(box.x + box.width / 2 for box in component_boxes) - min_x
        if left + width > PAGE_WIDTH:
            left = 0
            top_row = next_top_row
        boxes |= {box.name: Box(box.name, round(left + box.x - min_x), top_row + box.row) for box in component_boxes}
        left += width + 2 * MIN_BOX_GAP
        next_top_row = max(next_top_row, top_row + max(box.row for box in component_boxes) + 2)
    return boxes


def _compute_positions(component: nx.Graph) -> FloatArray:
    """Return [node, x/y] in pixels, with the principal axis horizontal and the minimum at the origin."""
    positions = np.array(list(nx.kamada_kawai_layout(component).values()))
    positions = positions @ np.linalg.svd(positions)[2].T
    edges = np.array(nx.convert_node_labels_to_integers(component).edges)
    median_length = np.median(np.linalg.norm(positions[edges[:, 0]] - positions[edges[:, 1]], axis=1)) or 1
    edge_length = max(130, 26 * len(component) ** 0.5)
    positions *= np.array([1.6, 1]) * edge_length / median_length  # Boxes are wider than they are high.
    return positions - positions.min(axis=0)


def _snap_to_rows(names: list[str], positions: FloatArray) -> list[Box]:
    """Move each node to its nearest row, and separate the boxes of a row with the least squared displacement."""
    boxes_by_row = defaultdict(list)
    for name, (x, y) in zip(names, positions.tolist(), strict=True):
        row = round(y / ROW_HEIGHT)
        boxes_by_row[row].append(Box(name, x, row))
    result = []
    for boxes in boxes_by_row.values():
        boxes.sort(key=lambda box: box.x)
        extents = np.array([box.width + MIN_BOX_GAP for box in boxes])
        packed_centers = extents.cumsum() - extents / 2
        shifts = scipy.optimize.isotonic_regression([box.x for box in boxes] - packed_centers).x
        result += [box._replace(x=x) for box, x in zip(boxes, (packed_centers + shifts).tolist(), strict=True)]
    return result
