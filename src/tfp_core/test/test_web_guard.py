"""The guard, on a server that these tests start."""

import http.client
import http.server
import socket
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from browser_fixtures import serving
from tfp_core.errors import TfpError
from tfp_core.web import PageServer

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
SOCKET_IO = "_nicegui_ws/socket.io/?EIO=4&transport="
ROUTES = [
    ("", {}, 200),
    ("picture", {}, 200),
    (f"{SOCKET_IO}polling", {}, 200),
    (f"{SOCKET_IO}websocket", UPGRADE, 101),
    ("socket", UPGRADE, 101),
]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    log = tmp_path_factory.mktemp("page") / "log"
    command = [sys.executable, Path(__file__).with_name("sample_page.py")]
    with serving(command, log) as (process, address):
        yield address
    assert process.returncode == 0
    assert log.read_text() == f"{address}\n"


def status(url, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize(("route", "headers", "served"), ROUTES)
def test_page_pictures_and_sockets_need_the_token(url, route, headers, served):
    root = urlsplit(url).path
    assert status(url, root + route, headers) == served
    for wrong in ("/", f"{root[:-2]}/", f"{root[:-1]}x/", "/%C3%A9/", f"/x/..{root}"):
        assert status(url, wrong + route, headers) == (403 if headers else 401)


@pytest.mark.parametrize(("route", "headers", "served"), ROUTES)
def test_another_site_is_refused_even_with_the_token(url, route, headers, served):
    own = urlsplit(url)
    path = own.path + route
    assert status(url, path, {**headers, "Origin": f"http://{own.netloc}"}) == served
    tunnel = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    assert status(url, path, {**headers, **tunnel}) == served
    for foreign in (
        {"Origin": "http://other.invalid"},
        {"Origin": f"http://127.0.0.1:{own.port + 1}"},
        {"Origin": "null"},
        {"Host": "other.invalid", "Origin": "http://other.invalid"},
        {"Host": "["},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ):
        assert status(url, path, {**headers, **foreign}) in (400, 403), foreign


def test_a_link_from_elsewhere_and_an_address_without_its_last_slash_open(url):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert status(url, urlsplit(url).path, link) == 200
    assert status(url, urlsplit(url).path.rstrip("/"), {}) == 307


def test_the_page_works_keeps_text_as_text_and_loads_nothing_from_elsewhere(url, open_page):
    page = open_page(url)
    page.get_by_role("button", name="Press").click()
    expect(page.get_by_text("pressed")).to_be_visible()
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 7)
    expect(page.get_by_text("`${1}` {{ 1 + 1 }} </script>")).to_have_count(5)
    assert page.title() == "Sample"


def test_the_browser_is_told_to_refuse_other_servers(url, chromium):
    asked = []

    class Other(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Other) as other, chromium.new_page() as page:
        threading.Thread(target=other.serve_forever, args=(0.02,), daemon=True).start()
        page.goto(url)
        fetch = "url => fetch(url, {mode: 'no-cors'}).then(() => 'loaded', () => 'refused')"
        result = page.evaluate(fetch, f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    assert (result, asked) == ("refused", [])


def test_a_port_in_use_or_out_of_range_and_an_empty_host_are_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(TfpError, match=f"Port {port} is in use"):
            PageServer(print, title="", port=port)
    with pytest.raises(TfpError, match="no port 70000"):
        PageServer(print, title="", port=70000)
    with pytest.raises(TfpError, match="host is empty"):
        PageServer(print, title="", host="")


def test_a_missing_nicegui_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "nicegui", None)
    with pytest.raises(TfpError, match="'console' extra"):
        PageServer(print, title="")
