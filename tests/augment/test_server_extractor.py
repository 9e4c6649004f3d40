"""The OpenAI-compatible extractor, against a scripted server on loopback and, where one is named, a real one."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import kbtools
from kbtools import KBToolsError, KnowledgeBase
from kbtools.augment.extraction.server import MAX_CONCURRENT_REQUESTS
from kbtools.core.accounting import collect_notices

KB = KnowledgeBase.from_triples([("aspirin", "treats", "headache"), ("influenza", "has symptom", "fever")])
TEXT = ["Ibuprofen is a drug. It treats toothache."]


def format_reply(*triples):
    keys = ("sentence", "head", "relation", "tail")
    return json.dumps({"triples": [dict(zip(keys, triple, strict=True)) for triple in triples]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append((self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        with server.lock:
            server.active_count += 1
            server.max_active_count = max(server.max_active_count, server.active_count)
        time.sleep(0.02)
        with server.lock:
            server.active_count -= 1
        body = json.dumps({"choices": [{"message": {"role": "assistant", "content": server.reply}}]}).encode()
        self.send_response(server.statuses.pop(0) if server.statuses else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(request):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(requests=[], statuses=[], reply=format_reply(), active_count=0, max_active_count=0)
        server.lock = threading.Lock()
        # The model's name is part of the cache key, so that tests share no replies.
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.options = {"extractor_url": url, "extractor_model": request.node.name}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_replies_pass_through_linking_and_the_checks(server):
    server.reply = format_reply(
        (2, "Ibuprofen", "treats", "toothache"),
        (2, "Aspirin", "treats", "headaches"),
        (2, "Ibuprofen", "treats", "malaria"),
        (2, "Ibuprofen", "cures", "toothache"),
        (9, "Ibuprofen", "treats", "pain"),
    )
    with collect_notices() as notices:
        result = kbtools.augment_kb(KB, text=TEXT, **server.options)
    assert result.decisions["verdict"].tolist() == ["accepted", "duplicate", "implausible"]
    assert [(notice.amount, notice.unit) for notice in notices] == [(2, "triple")]
    ((_, body),) = server.requests
    triple_schema = body["response_format"]["json_schema"]["schema"]["properties"]["triples"]["items"]
    assert triple_schema["properties"]["relation"]["enum"] == ["treats", "has symptom"]


def test_failures_are_retried_and_replies_are_cached(server):
    server.statuses = [503, 429]
    for _ in range(2):
        kbtools.augment_kb(KB, text=TEXT, **server.options)
    assert len(server.requests) == 3


def test_malformed_reply_is_reported_and_not_cached(server):
    server.reply = '{"triples": [{"sent'
    with collect_notices() as notices:
        for _ in range(2):
            kbtools.augment_kb(KB, text=TEXT, **server.options)
    assert [(notice.amount, notice.unit) for notice in notices] == [(2, "sentence")] * 2
    assert len(server.requests) == 2


def test_concurrency_is_bounded(server):
    kbtools.augment_kb(KB, text=[f"Drug {index} treats pain." for index in range(30)], **server.options)
    assert len(server.requests) == 30
    assert server.max_active_count <= MAX_CONCURRENT_REQUESTS


def test_only_its_own_key_is_sent_and_it_is_never_stored(server, run_cli, write_file, monkeypatch, tmp_path):
    environment = {"KBTOOLS_EXTRACTOR_KEY": "key-1", "OPENAI_API_KEY": "other-2", "OPENAI_ORG_ID": "other-3"}
    for name, value in (environment | {"KBTOOLS_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    options = ["--extractor-url", server.options["extractor_url"], "--extractor-model", "small"]
    run_cli(
        "augment-kb",
        write_file("kb.csv", "bee,IsA,insect"),
        "--text",
        write_file("a.txt", TEXT[0]),
        *options,
        "-o",
        "out",
    )
    ((headers, _),) = server.requests
    assert headers["Authorization"] == "Bearer key-1"
    assert "other-" not in str(headers)
    assert not any(b"key-1" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(("status", "message"), [(401, "KBTOOLS_EXTRACTOR_KEY"), (404, "failed")])
def test_server_error_is_one_message(server, status, message):
    server.statuses = [status]
    with pytest.raises(KBToolsError, match=message):
        kbtools.augment_kb(KB, text=TEXT, **server.options)


@pytest.mark.skipif("KBTOOLS_TEST_EXTRACTOR_URL" not in os.environ, reason="needs a language model server")
def test_real_server_replies_in_the_relations_of_the_kb():
    options = {"extractor_url": os.environ["KBTOOLS_TEST_EXTRACTOR_URL"], "extractor_model": "any"}
    decisions = kbtools.augment_kb(KB, text=["Ibuprofen treats toothache."], **options).decisions
    assert len(decisions) > 0
    assert set(decisions["relation"]) <= {"treats", "has symptom"}
