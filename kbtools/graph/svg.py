"""SVG drawings of paths and small graphs."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

import jinja2
import numpy as np

from kbtools.graph.layout import BOX_HEIGHT, Box, lay_out_graph, lay_out_paths
from kbtools.graph.routing import EdgeRouter, Route
from kbtools.language.names import Triple

VIEW_MARGIN = (30, 20)
LABEL_CHARACTER_WIDTH = 6
LABEL_HEIGHT = 12


def render_paths_svg(node_sequences: Sequence[Sequence[str]], triples: Sequence[Triple]) -> str:
    """Draw paths from left to right, given the nodes of each path and the triples of all their steps."""
    triples = list(dict.fromkeys(triples))
    endpoints = {node for nodes in node_sequences for node in (nodes[0], nodes[-1])}
    return _render_svg(triples, lay_out_paths(node_sequences, triples), endpoints, ())


def render_graph_svg(triples: Sequence[Triple], highlighted: Collection[Triple] = ()) -> str:
    """Draw `triples`, and emphasize those in `highlighted` and their nodes."""
    highlighted_nodes = {node for head, _, tail in highlighted for node in (head, tail)}
    return _render_svg(triples, lay_out_graph(triples), highlighted_nodes, highlighted)


def _render_svg(
    triples: Sequence[Triple],
    boxes: Mapping[str, Box],
    highlighted_nodes: Collection[str],
    highlighted_triples: Collection[Triple],
) -> str:
    router = EdgeRouter(boxes.values())
    routes = {Triple(*triple): router.route(boxes[triple[0]], boxes[triple[2]]) for triple in triples}
    corners = [
        (box.x + sign * box.width / 2, box.y + sign * BOX_HEIGHT / 2) for box in boxes.values() for sign in (-1, 1)
    ]
    points = np.concatenate([corners or [(0, 0)], *(route.points for route in routes.values())])
    origin = points.min(axis=0) - VIEW_MARGIN
    view_size = points.max(axis=0) + VIEW_MARGIN - origin
    return load_template("graph.svg").render(
        view_box=np.rint([*origin, *view_size]).astype(int).tolist(),
        boxes=boxes.values(),
        box_height=BOX_HEIGHT,
        routes=routes,
        label_positions=_position_labels(routes, boxes.values()),
        highlighted_nodes=highlighted_nodes,
        highlighted_triples=highlighted_triples,
    )


def _position_labels(routes: Mapping[Triple, Route], boxes: Collection[Box]) -> dict[Triple, list[float]]:
    """Greedily choose for each label the candidate position that overlaps the least area of boxes and other labels."""
    # Both are [rectangle, x/y]: the boxes, then the labels so far.
    centers = np.array([(box.x, box.y) for box in boxes])
    half_sizes = np.array([(box.width, BOX_HEIGHT) for box in boxes]) / 2
    positions = {}
    for triple, route in routes.items():
        half_size = np.array([LABEL_CHARACTER_WIDTH * len(triple.relation), LABEL_HEIGHT]) / 2
        overlaps = (half_sizes + half_size - np.abs(route.label_positions[:, None] - centers)).clip(min=0)
        position = route.label_positions[overlaps.prod(axis=2).sum(axis=1).argmin()]
        centers = np.vstack([centers, position])
        half_sizes = np.vstack([half_sizes, half_size])
        positions[triple] = position.round().tolist()
    return positions


@cache
def load_template(name: str) -> jinja2.Template:
    return jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True).get_template(name)
