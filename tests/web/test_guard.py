"""Who gets in. All names ending in .test lead to this machine, and other addresses are in namespaces of the test's."""

import contextlib
import http.server
import json
import os
import pty
import shlex
import socket
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from edge.certificates import Certificate
from tests.commands import command_line, refusal, run
from tests.standins.ssh import free_port
from tests.web.browsing import PHONE, button, request, told, view

TOKEN = "a-token-for-these-tests"
PATHS = ["/", "/static/main.js", "/metrics", "/api/live", "/api/site", "/api/plan", "/api/work", "/api/chatter"]
NAMESPACE = ["unshare", "--map-root-user", "--net"]
# What a page of another site can try. Each gives true if it got through.
ATTEMPTS = """async (box) => {
  const went = (promise) => promise.then(() => true, () => false);
  const opened = (it) => went(new Promise((ok, no) => Object.assign(it, { onopen: ok, onload: ok, onerror: no })));
  const body = JSON.stringify({ name: "west" });
  return Promise.all([
    went(fetch(`${box}/api/live`, { credentials: "include" })),
    went(fetch(`${box}/api/zones`, { method: "DELETE", body, credentials: "include" })),
    went(fetch(`${box}/api/train`, { method: "POST", mode: "no-cors", credentials: "include" })),
    opened(new WebSocket(`${box.replace("http", "ws")}/api/chatter`)),
    opened(Object.assign(new Image(), { src: `${box}/static/icon.svg` })),
  ]);
}"""
# In a namespace of its own, wired to the box's: follows the link that `edge link` shows there.
PHONE_ON_A_WIRE = """set -e; pid=$1; state=$2; edge=$3; box="nsenter --target $pid --net"; shift 3
ip link add phone address 02:00:00:00:00:42 type veth peer name box netns $pid
ip address add 10.9.0.2/24 dev phone; ip link set phone up
$box ip address add 10.9.0.1/24 dev box; $box ip link set box up
$box "$edge" link --state "$state" | "$@"
"""
FOLLOWER = """import json, sys
from tests.standins.ssh import wait_for
from tests.web.browsing import request
authority, *paths = sys.argv[1:]
base, token = sys.stdin.read().split()[-1].split("/?token=")
def answer(url, **options):
    try:
        return request(url, authority=authority, **options)
    except OSError:
        return None
offered = wait_for(lambda: answer(base + "/authority.crt"), 30)[1]  # once the certificate has the new address
bare = [answer(base + path, Host=host)[0] for path in paths for host in (base[8:], "localhost")]
visitor = json.loads(answer(base + "/api/visitor", Authorization="Bearer " + token)[1])
clear = answer(base.replace("https", "http"))
print(json.dumps({"base": base, "token": token, "bare": bare, "visitor": visitor, "clear": clear, "offered": offered}))
"""


class BlankPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def other_port():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def namespaces():
    if subprocess.run([*NAMESPACE, "true"]).returncode:
        pytest.skip("this user may not make network namespaces")


def link_command(state, *options):
    return command_line("edge", "link", "--state", state, *options)


def link_of(state, *options):
    return subprocess.check_output(link_command(state, *options), text=True).split()[-1]


def test_other_sites_read_and_change_nothing(replay, state, visit, other_port):
    (state / "token").write_text(TOKEN)
    url = replay(token_file="token").url
    named, site = url.replace("127.0.0.1", "box.test"), (state / "site.toml").read_text()
    page = visit(f"{named}/?token={TOKEN}")
    expect(page.locator("#located")).to_contain_text("phone in")
    # Another port of the same host is sent the cookie, so only its origin gives it away.
    for host in ("other.test", "box.test", "127.0.0.1"):
        page.goto(f"http://{host}:{other_port}/")
        assert page.evaluate(ATTEMPTS, url) + page.evaluate(ATTEMPTS, named) == [False] * 10
    assert (state / "site.toml").read_text() == site
    assert json.loads(request(f"{url}/api/live", Authorization=f"Bearer {TOKEN}")[1])["job"] is None

    framer = page.context.new_page()
    framer.goto(f"{url}/?token={TOKEN}")
    framer.goto(f"http://127.0.0.1:{other_port}/")
    framer.set_content(f'<iframe src="{url}"></iframe><a href="{url}">map</a>')
    assert framer.frames[1].locator("#chart").count() == 0
    framer.click("a")
    assert framer.evaluate(ATTEMPTS, url) == [True] * 5  # the page itself may


def test_a_name_pointed_at_loopback_gets_nothing(replay, visit):
    url = replay().url
    page = visit(url.replace("127.0.0.1", "rebound.test"))
    statuses = page.evaluate("paths => Promise.all(paths.map(async path => (await fetch(path)).status))", PATHS)
    assert statuses == [403] * len(PATHS)
    for headers in ({"Host": "localhost.test"}, {"Host": "["}, {"Origin": "null"}, {"X_Forwarded_For": "10.9.0.2"}):
        assert request(f"{url}/api/live", **headers)[0] == 403
    assert request(f"{url}/api/live", Host="localhost:1234")[0] == 200  # as through an ssh tunnel


def test_the_link_opens_the_page_and_its_token_reaches_no_log(replay, state, visit):
    (state / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    locator = replay(token_file="token", port=(port := free_port()))
    *code, link = run(
        "edge",
        "link",
        "--state",
        state,
    ).splitlines()
    assert link == f"http://127.0.0.1:{port}/?token={TOKEN}"
    assert "█" in code[0]

    page = visit(link[:-1], PHONE)
    expect(page.get_by_text("This page needs its link")).to_be_visible()
    page.goto(link)
    expect(page.locator("#located")).to_contain_text("phone in")
    assert TOKEN not in page.url + page.evaluate("document.cookie")
    view(page, "Floor")
    button(page, "Delete west").click()
    expect(page.locator(".zone")).to_have_count(1)
    for offered, status in ((TOKEN, 200), ("é", 401), ("", 401)):
        assert request(f"{locator.url}/metrics", Authorization=f"Bearer {offered}")[0] == status

    with socket.create_connection(("127.0.0.1", urlsplit(locator.url).port)) as client:
        client.sendall(f"GET /?token={TOKEN} HTTP/one\r\n\r\n".encode())
        assert b" 400 " in client.recv(100)
    locator.next_position()
    assert TOKEN not in locator.log


def test_off_loopback_everything_has_tls_and_needs_the_token(replay, state, namespaces):
    locator = replay(NAMESPACE, listen="0.0.0.0", port=8470)
    box = str(locator.process.pid)
    inside = ["nsenter", "--target", box, "--user", "--preserve-credentials", "unshare", "--net"]
    phone = ["sh", "-c", PHONE_ON_A_WIRE, "sh", box, state, *command_line("edge"), sys.executable, "-c", FOLLOWER]
    assert "no network address yet" in subprocess.getoutput(shlex.join([*inside, *link_command(state)]))
    authority = (state / "tls/authority.crt").read_text()  # from before the box had its address
    seen = json.loads(subprocess.check_output([*inside, *phone, state / "tls/authority.crt", *PATHS]))
    assert (seen["base"], seen["clear"], seen["offered"]) == ("https://10.9.0.1:8470", None, authority)
    assert set(seen["bare"]) == {401}
    assert seen["visitor"] == {"mac": "02:00:00:00:00:42"}
    for secret in ("web-token", "tls/authority.pem", "tls/server.pem"):
        assert (state / secret).stat().st_mode & 0o077 == 0
    assert "`edge link`" in locator.log
    assert seen["token"] not in locator.log


def test_a_terminal_is_shown_the_link_and_its_code(trained, state, namespaces):
    (state / "edge.toml").write_text('[web]\nlisten = "0.0.0.0"\nurl = "https://box.test:8470"\n')
    ours, theirs = pty.openpty()
    line = [*NAMESPACE, *command_line("edge", "run", "--state", state, "--replay", trained.site / "walk", "--web")]
    with subprocess.Popen(line, stderr=theirs) as process, os.fdopen(ours) as terminal:
        os.close(theirs)
        shown = ""
        with contextlib.suppress(OSError):
            while "token=" not in shown:
                shown += terminal.readline()
        process.terminate()
    assert "█" in shown
    assert shown.endswith(f":8470/?token={(state / 'web-token').read_text()}")


def test_edge_link_says_what_is_wrong(tmp_path):
    assert run("edge", "link", "--state", tmp_path) == "http://127.0.0.1:8470/\n"
    assert "set its address as url" in refusal("edge", "link", "--state", tmp_path, "--host", "proxy.test")
    assert "without a token" in refusal("edge", "link", "--state", tmp_path, "--view")
    (tmp_path / "edge.toml").write_text('[web]\ntoken_file = "token"\n')
    (tmp_path / "token").write_text("hunter2")
    message = refusal("edge", "link", "--state", tmp_path)
    assert "16 to 200" in message
    assert "hunter2" not in message


def test_revoking_locks_out_every_link_at_once(replay, state, visit):
    def status(link):
        return request(f"{url}/api/live", Authorization=f"Bearer {link.partition('token=')[2]}")[0]

    url = replay(token_file="token", port=free_port()).url
    old = [link_of(state), link_of(state, "--view")]
    page = visit(old[0])
    expect(page.locator("#located")).to_contain_text("phone in")
    assert list(map(status, old)) == [200, 200]
    new = link_of(state, "--revoke")
    assert list(map(status, [*old, new])) == [401, 401, 200]
    expect(page.locator("body")).to_contain_text("has been revoked")
    assert not any(secret in page.content() for secret in ("phone", "02:00:00", "west"))


def test_a_link_to_look_with_shows_the_map_and_no_address_and_changes_nothing(replay, state, visit):
    url, site = replay(token_file="token", port=free_port()).url, (state / "site.toml").read_text()
    page = visit(link := link_of(state, "--view"))
    page.goto(f"{url}/#devices")
    expect(page.locator("#located")).to_contain_text("phone in")
    expect(page.locator("#located")).to_be_visible()
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(page.locator("#mistake")).to_be_hidden()
    bearer = {"Authorization": f"Bearer {link.partition('token=')[2]}"}
    assert request(f"{url}/metrics", **bearer)[0] == 200
    assert "02:00:00" not in request(f"{url}/api/site", **bearer)[1]
    for method, path in [("DELETE", "zones"), ("DELETE", "plan"), ("POST", "train"), ("GET", "survey/record")]:
        assert request(f"{url}/api/{path}", method, {"name": "west"}, **bearer)[0] == 403
    assert (state / "site.toml").read_text() == site


def test_behind_a_proxy_the_link_is_the_proxy_s_and_nobody_passes_for_the_box(replay, state):
    url = replay(url="https://home.test/map").url
    address, _, token = link_of(state).partition("?token=")
    assert address == "https://home.test/map/"
    # As from a proxy that rewrites Host, and adds no header of its own.
    assert request(f"{url}/api/live")[0] == 401
    for origin, status in (("https://home.test", 200), ("https://other.test", 403)):
        assert request(f"{url}/api/job", "DELETE", {}, Origin=origin, Authorization=f"Bearer {token}")[0] == status


def test_a_browser_opens_the_page_and_its_sockets_over_tls(replay, state, visit):
    replay(tls=True, token_file="token", port=free_port())
    page = visit(link := link_of(state), PHONE, ignore_https_errors=True)
    expect(page.locator("#located")).to_contain_text("phone in")
    assert link.startswith("https://")
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    opened = "async () => { const s = (await import('./static/api.js')).transmit('chatter'); "
    assert page.evaluate(opened + "return new Promise(ok => s.onopen = () => ok(s.url)) }").startswith("wss://")


def test_the_user_s_own_certificate_is_served(replay, state, tmp_path):
    (own := Certificate(tmp_path / "own", days=2)).issue(["127.0.0.1"])
    url = replay(cert_file=str(own.server_file)).url
    assert request(f"{url}/metrics", authority=own.authority_file)[0] == 200
    assert not (state / "tls").exists()


def test_bad_requests_are_refused_in_words_and_change_nothing(replay, state):
    locator, site = replay(), (state / "site.toml").read_text()
    outline = told(locator.url, "site")["floors"][0]["outline_version"]
    for method, path, body, words in [
        ("PUT", "outline", b"[" * 5000, "not JSON"),
        ("PUT", "outline", b'{"polygon_m": [[0, 0], [1, 0], [1, NaN]]}', "finite"),
        ("PUT", "outline", {"polygon_m": [[0, 0], [700, 0], [700, 500]], "version": outline}, "centimetres"),
        ("PUT", "outline", {"polygon_m": [[x, x * x] for x in range(201)]}, "at most 200"),
        ("PUT", "zones", [], "dictionary"),
        ("PUT", "zones", {"name": " ", "polygon_m": []}, "empty"),
        ("PUT", "devices", {"name": "tag", "mac": "02:00"}, "not an address"),
        ("PUT", "devices", {"name": "tag", "mac": "02-00-00-00-00-01"}, "same address"),
        ("DELETE", "devices", {"name": "tag"}, "none of the devices"),
        ("GET", "heat?device=tag", None, "no such device"),
        ("POST", "survey/open", {"wish": {}}, "replay"),
        ("POST", "survey/keep", {"point": "p001"}, "no such survey is open"),
        ("PUT", "plan?x_m=0&y_m=0&width_m=0&height_m=1", b"", "greater than 0"),
    ]:
        status, text = request(f"{locator.url}/api/{path}", method, body)
        assert status == 400, path
        assert words in json.loads(text)["cause"]
    assert request(f"{locator.url}/api/zones", "PUT", bytes(70_000))[0] == 413
    assert request(f"{locator.url}/static/%2e%2e/app.py")[0] in (403, 404)
    assert (state / "site.toml").read_text() == site
    assert "Traceback" not in locator.log
