"""A real browser for the report: Firefox."""

import tempfile
from contextlib import contextmanager

from selenium import webdriver

from cpsim.build.job import build_environment
from cpsim.build.toolchain import BROWSER

# No name resolves and no connection leaves the machine, so it fetches nothing.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_port": 9,
    "network.proxy.failover_direct": False,
}


@contextmanager
def firefox():
    """Its `complaints` are what pages threw or logged."""
    prefix = BROWSER.ensure()
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    options.enable_bidi = True
    options.add_argument("--headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    with tempfile.TemporaryDirectory() as home:
        environment = build_environment(prefix) | {"LD_LIBRARY_PATH": str(prefix / "lib")}
        environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), home)
        service = webdriver.FirefoxService(str(prefix / "bin/geckodriver"), env=environment)
        with webdriver.Firefox(options, service) as browser:
            browser.complaints = []
            browser.script.add_javascript_error_handler(browser.complaints.append)
            browser.script.add_console_message_handler(browser.complaints.append)
            yield browser


def set_width(browser, width, height=900):
    """Narrower than a window can be."""
    viewport = {"width": width, "height": height}
    browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=viewport)
