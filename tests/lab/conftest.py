import threading

import pytest

from cpsim.lab import site
from tests.lab.page import Lab
from tests.top.browser import firefox


@pytest.fixture(scope="module")
def served(cpsim, tmp_path_factory):
    """The static files, deep in a web host that knows no media type for WebAssembly."""
    root = tmp_path_factory.mktemp("host")
    done = cpsim("lab", "--out", root / "some course/week 3", timeout=1800)
    assert done.returncode == 0, done.stderr
    with pytest.MonkeyPatch.context() as patch, site.server(root, 0) as server:
        types = server.RequestHandlerClass.func.extensions_map
        patch.setitem(types, ".wasm", "application/octet-stream")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{site.LOOPBACK}:{server.server_port}/some%20course/week%203/"
        server.shutdown()


@pytest.fixture(scope="module")
def loaded(served, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with firefox(downloads) as browser:
        yield Lab(browser, served, downloads)


@pytest.fixture
def lab(loaded):
    """At its usual set-up, and paused. Nothing may be thrown or logged, or break its policy."""
    loaded.reset()
    yield loaded
    assert [each.text for each in loaded.browser.complaints] == []
