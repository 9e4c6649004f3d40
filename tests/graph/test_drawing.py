import re
from itertools import batched, combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BPoly

import kbtools
from kbtools import KnowledgeBase


def parse_boxes(svg):
    """Return [box, min/max, x/y]."""
    boxes = []
    for group in svg.iterfind("{*}g"):
        center = np.array(re.findall(r"-?[\d.]+", group.get("transform")), float)
        half_size = np.array([group.find("{*}rect").get(name) for name in ("width", "height")], float) / 2
        boxes.append([center - half_size, center + half_size])
    return np.array(boxes)


def sample_curve(path_data):
    points = []
    for segment in re.split("[MQC]", path_data)[1:]:
        control_points = np.array([*points[-1:], *batched(map(float, segment.split()), 2, strict=True)])
        points += list(BPoly(control_points[:, None], [0, 1])(np.linspace(0, 1, 400)))
    return np.array(points)


def assert_no_overlaps(subject, directory):
    kbtools.draw(subject, directory / "page.html")
    documents = re.findall(r"<svg.*?</svg>", (directory / "page.html").read_text(), re.DOTALL)
    assert documents
    for svg in map(ElementTree.fromstring, documents):
        boxes = parse_boxes(svg)
        for first, second in combinations(boxes, 2):
            assert (np.maximum(first[0], second[0]) > np.minimum(first[1], second[1])).any()
        view_origin, view_size = np.array(svg.get("viewBox").split(), float).reshape(2, 2)
        for edge in svg.iterfind("{*}path"):
            points = sample_curve(edge.get("d"))[:, None]
            assert not ((boxes[:, 0] < points) & (points < boxes[:, 1])).all(axis=2).any()
            assert ((view_origin <= points) & (points <= view_origin + view_size)).all()


@pytest.mark.parametrize("max_hops", [2, 4])
def test_no_edge_of_a_path_crosses_a_node(sample_kb, tmp_path, max_hops):
    pairs = combinations(["bee", "honey", "cow", "milk", "water"], 2)
    assert_no_overlaps(kbtools.find_paths_batch(sample_kb, pairs, max_hops=max_hops, top_k=25), tmp_path)


names = st.integers(1, 25).map(lambda length: "x" * length)


@settings(max_examples=25)
@given(st.lists(st.tuples(names, st.sampled_from(["IsA", "HasA"]), names), min_size=15, max_size=90))
def test_no_edge_of_a_graph_crosses_a_node(tmp_path, triples):
    assert_no_overlaps(KnowledgeBase.from_triples(triples), tmp_path)


def test_markup_in_a_name_is_escaped(tmp_path):
    name = "<script>'\"&"
    kb = KnowledgeBase.from_triples([(name, name, "b"), ("b", "IsA", "b")])
    paths = kbtools.find_paths(kb, name, "b")
    assert name in "".join(ElementTree.fromstring(paths[0]._repr_html_()).itertext())
    for subject in (kb, paths):
        kbtools.draw(subject, tmp_path / "page.html")
        assert (tmp_path / "page.html").read_text().count("<script>") == 1
        assert "<script>" not in subject._repr_html_()


def test_empty_paths_have_a_preview(sample_kb):
    assert "0 paths" in kbtools.find_paths_batch(sample_kb, [])._repr_html_()
