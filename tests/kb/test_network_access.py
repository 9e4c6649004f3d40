"""What may and may not reach the network, against a server on loopback."""

import gzip
import random
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

import kbtools
from kbtools import KBToolsError

INTACT_GZIP = gzip.compress(b"IsA\tbee\tinsect\t1.0\n" * 1000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class DroppingHandler(Handler):
    """Honors a range, and drops the connection after 100,000 bytes."""

    def do_GET(self):
        self.server.requests.append(self.headers["Range"])
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", str(len(self.server.body) - offset))
        self.end_headers()
        self.wfile.write(self.server.body[offset : offset + 100_000])


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = [], 200, INTACT_GZIP
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_download_is_repeated_only_if_the_file_is_damaged(server, run_cli, tmp_path):
    files = run_cli("download", "cn100k", "-o", "data", "--mirror", server.url).out.split()
    assert list(kbtools.load(files[0])) == [("bee", "IsA", "insect")]
    (tmp_path / files[1]).write_bytes(INTACT_GZIP[:-4])
    run_cli("download", "cn100k", "-o", "data", "--mirror", server.url)
    assert server.requests == ["/train100k.txt.gz", "/dev1.txt.gz", "/dev2.txt.gz", "/test.txt.gz", "/dev1.txt.gz"]


@pytest.mark.parametrize(
    ("status", "body"), [(200, INTACT_GZIP[:-20]), (200, b""), (200, b"<html>Log in"), (404, INTACT_GZIP)]
)
def test_damaged_download_is_discarded(server, tmp_path, status, body):
    server.status, server.body = status, body
    with pytest.raises(KBToolsError, match="download"):
        kbtools.download("conceptnet", tmp_path, mirror=server.url)
    assert not list(tmp_path.iterdir())


def test_dropped_download_resumes(server, tmp_path):
    server.RequestHandlerClass = DroppingHandler
    server.body = gzip.compress(random.Random(0).randbytes(200_000))
    (file,) = kbtools.download("conceptnet", tmp_path, mirror=server.url)
    assert file.read_bytes() == server.body
    assert [bool(header) for header in server.requests] == [False, True, True]


@pytest.mark.parametrize("keyword", ["SERVICE ", "sErViCe SILENT", "SERVICE#note\n", "S\\u0045RVICE "])
def test_query_sends_no_request(server, sample_kb, keyword):
    with pytest.raises(KBToolsError):
        kbtools.query(sample_kb, f"SELECT * {{ {keyword}<{server.url}> {{ ?s ?p ?o }} }}")
    assert kbtools.query(sample_kb, f"SELECT * FROM <{server.url}> {{ ?s ?p ?o }}").empty
    assert not server.requests


@pytest.mark.parametrize(
    "template",
    [
        "PREFIX : <{url}/> PREFIX trueSERVyCE: <a:> ASK {{ ?s ?p trueSERVICE:x {{ ?s ?p ?o }} }}",
        "PREFIX : <{url}/> PREFIX SERVICE: <a:> ASK {{ SERVICE:x {{ ?s ?p ?o }} }}",
        "ASK {{ S\\\\u00750045RVICE <{url}> {{ ?s ?p ?o }} }}",
        "ASK {{ \\U00000053ERVICE <{url}> {{ ?s ?p ?o }} }}",
    ],
)
def test_service_is_refused_however_it_is_tokenized(server, sample_kb, template):
    with pytest.raises(KBToolsError):
        kbtools.query(sample_kb, template.format(url=server.url))
    assert not server.requests


def test_load_sends_no_request(server, write_file):
    with pytest.raises(KBToolsError, match="context is remote"):
        kbtools.load(write_file("kb.jsonld", f'{{"@context": "{server.url}", "@id": "http://e.org/a", "p": "b"}}'))
    entity = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{server.url}">]>'
    rdf = '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><r:Description><r:value>&e;</r:value></r:Description></r:RDF>'
    for file in (write_file("kb.rdf", entity + rdf), write_file("kb.graphml", entity + "<graphml>&e;</graphml>")):
        with suppress(KBToolsError):
            kbtools.load(file)
    assert not server.requests
