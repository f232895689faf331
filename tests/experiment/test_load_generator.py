"""cpsim-load against a web server of our own, which can misbehave."""

import json
import socketserver
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from cpsim.build import ensure_products
from cpsim.config.experiment import Experiment
from cpsim.experiment.clients import generate_load
from cpsim.experiment.testbed import Tally
from tests.support import eventually

FILES = 7
FILE_BYTES = 300_000


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        fault = self.server.fault
        self.server.requests.append((self, self.path))
        body = (self.server.root / self.path[1:]).read_bytes()
        if fault == "hang":
            self.rfile.read()
            return
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        damaged = {"zero page": body[:-4096] + bytes(4096), "cut": body[:-1]}
        self.wfile.write(damaged.get(fault, body))
        self.close_connection = fault in ("cut", "no keep-alive")

    def log_message(self, *_):
        pass


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def handle_error(self, *_):
        """A client that is killed leaves in the middle of a response."""


class Site:
    def __init__(self, root):
        self.program = ensure_products().load
        job = {"job": "write_files", "directory": str(root), "count": FILES, "seed": 1}
        job["file_bytes"] = FILE_BYTES
        self.checksums = json.loads(
            subprocess.check_output([self.program], input=json.dumps(job), text=True)
        )
        self.server = Server("www", Handler)
        self.server.root, self.server.fault, self.server.requests = root, None, []

    @contextmanager
    def clients(self, stage, socket="www", seed=1, **workload):
        settings = {"workload": {"think": "0s", **workload}, "run": {"seed": seed}}
        experiment = Experiment.model_validate({**settings, "servers": {"count": 1}})
        sockets = {"LINUX01": Path(socket)}
        self.server.requests = []
        with generate_load(
            self.program, experiment, sockets, lambda _: self.checksums, stage
        ) as clients:
            yield clients

    def prime(self, **settings):
        total = Tally()
        with self.clients("prime", **settings) as clients:
            eventually(lambda: total.add(clients.take()["LINUX01"]) or total.finished)
        return total

    def first_choices(self, seed):
        with self.clients("load", seed=seed, connections=1):
            eventually(lambda: len(self.server.requests) >= 20)
            paths = [path for _, path in self.server.requests[:20]]
            handler = self.server.requests[0][0]
        eventually(lambda: handler.rfile.closed)
        return paths


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = Site(tmp_path)
    with site.server:
        threading.Thread(target=site.server.serve_forever, args=[0.01]).start()
        yield site
        site.server.shutdown()


def test_priming_reads_each_file_once_over_kept_connections(site):
    tally = site.prime()
    assert (tally.transactions, tally.errors, tally.bad_bodies) == (FILES, 0, 0)
    assert list(Counter(path for _, path in site.server.requests).values()) == [1] * FILES
    assert len({handler for handler, _ in site.server.requests}) == 2


def test_a_page_of_zeros_is_a_bad_body_and_no_transaction(site):
    site.server.fault = "zero page"
    tally = site.prime()
    assert (tally.transactions, tally.errors, tally.bad_bodies) == (0, 0, FILES)


def test_a_server_may_close_an_idle_connection(site):
    site.server.fault = "no keep-alive"
    tally = site.prime()
    assert (tally.transactions, tally.errors) == (FILES, 0)


@pytest.mark.parametrize(("fault", "reason"), [("cut", "in the middle"), ("missing", "404")])
def test_a_wrong_response_is_an_error(site, fault, reason):
    site.server.fault = fault
    tally = site.prime()
    assert (tally.transactions, tally.errors, tally.timeouts) == (0, 4, 0)
    assert reason in tally.failing


def test_a_hung_server_times_out(site):
    site.server.fault = "hang"
    tally = site.prime(timeout="50ms")
    assert (tally.errors, tally.timeouts) == (4, 4)


def test_a_dead_server_is_an_error(site):
    assert "cannot connect" in site.prime(socket="nobody").failing


def test_the_seed_decides_the_files(site):
    assert site.first_choices(seed=1) == site.first_choices(seed=1) != site.first_choices(seed=2)
