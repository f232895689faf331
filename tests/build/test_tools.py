"""What `cpsim tool` gives the programs that it runs."""

import http.server
import os
import ssl
import subprocess
import threading

import pytest

from cpsim.build.toolchain import NODE


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")


@pytest.fixture
def registry(tmp_path):
    """Its address, and the certificate that it made for itself."""
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = "-config", os.devnull, "-out", certificate, "-keyout", key
    subprocess.run([NODE.ensure() / "bin/openssl", *request.split(), *files], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        yield f"https://127.0.0.1:{server.server_port}", certificate
        server.shutdown()


def test_npm_trusts_the_machines_certificates_and_no_others(cpsim, registry, tmp_path, monkeypatch):
    def ping():
        options = f"--userconfig={os.devnull}", f"--cache={tmp_path}", "--noproxy=127.0.0.1"
        quiet = "--fetch-retries=0", "--no-update-notifier"
        return cpsim("tool", "npm", "ping", f"--registry={address}", *options, *quiet)

    address, certificate = registry
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)
    assert "SELF_SIGNED" in ping().stderr
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert ping().returncode == 0
