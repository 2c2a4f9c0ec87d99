"""A real Home Assistant, set up and watched through its own web interface's API."""

import asyncio
import contextlib
import json
import subprocess
import threading
import urllib.error
import urllib.parse
import urllib.request

import aiohttp

from tests.broker import free_port, wait_until

PATIENCE_S = 120


class HomeAssistant:
    """`changes` holds the (entity, state) of each change since it was started."""

    def __init__(self, program, folder):
        self._program, self._folder, self._token, self.changes = program, folder, None, []
        self._url = f"http://127.0.0.1:{(port := free_port())}"
        folder.mkdir()
        (folder / "configuration.yaml").write_text(
            f"api:\nconfig:\nhttp:\n  server_host: 127.0.0.1\n  server_port: {port}\n"
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def start(self):
        with (self._folder / "output.log").open("a") as log:
            self._process = subprocess.Popen([self._program, "-c", self._folder, "--skip-pip"], stdout=log, stderr=log)
        try:
            self._token = self._token or wait_until(self._once_it_listens(self._onboard), PATIENCE_S)
            wait_until(self._once_it_listens(lambda: self.request("/api/config")["state"] == "RUNNING"), PATIENCE_S)
        except BaseException:
            self.__exit__()
            raise
        subscribed = threading.Event()
        threading.Thread(target=asyncio.run, args=[self._watch(subscribed)], daemon=True).start()
        assert subscribed.wait(PATIENCE_S)

    def restart(self):
        self._process.terminate()
        self._process.wait()
        self.start()

    @property
    def log(self):
        return (self._folder / "output.log").read_text()

    def add_broker(self, authority=None, **answers):
        """Fill in the dialogue that adds the MQTT integration. Older versions take several steps over it."""
        form = self.request("/api/config/config_entries/flow", {"handler": "mqtt", "show_advanced_options": True})
        answers = {"advanced_options": bool(authority), "set_client_cert": False, "set_ca_cert": "off"} | answers
        for _ in range(3):
            if authority:
                answers |= {"set_ca_cert": "custom", "certificate": asyncio.run(self._upload(authority))}
            path = f"/api/config/config_entries/flow/{form['flow_id']}"
            if (form := self.request(path, _filled(form["data_schema"], answers)))["type"] == "create_entry":
                return
        raise AssertionError(form)

    def add_person(self, name, tracker):
        asyncio.run(self._command({"type": "person/create", "name": name, "device_trackers": [tracker]}))

    def states(self):
        return {each["entity_id"]: each["state"] for each in self.request("/api/states")}

    def wait_for(self, expected):
        """Until these entities have these states. None stands for no such entity."""

        def found():
            states = self.states()
            return {entity: states.get(entity) for entity in expected}

        with contextlib.suppress(AssertionError):
            wait_until(lambda: found() == expected, PATIENCE_S / 2)
            return
        assert found() == expected, self.states()

    def request(self, path, body=None, encode=json.dumps):
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        request = urllib.request.Request(self._url + path, body and encode(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def _once_it_listens(self, action):
        def attempt():
            assert self._process.poll() is None, self.log
            with contextlib.suppress(OSError):
                return action()

        return attempt

    def _onboard(self):
        client = {"client_id": f"{self._url}/"}
        owner = {"name": "Owner", "username": "owner", "password": "only-for-tests", "language": "en"}
        code = self.request("/api/onboarding/users", client | owner)["auth_code"]
        grant = client | {"grant_type": "authorization_code", "code": code}
        return self.request("/auth/token", grant, urllib.parse.urlencode)["access_token"]

    async def _upload(self, path):
        async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {self._token}"}) as session:
            (form := aiohttp.FormData()).add_field("file", path.read_bytes(), filename=path.name)
            async with session.post(f"{self._url}/api/file_upload", data=form) as answer:
                return (await answer.json())["file_id"]

    async def _command(self, command, then=None):
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{self._url}/api/websocket") as socket:
            for message in ({"type": "auth", "access_token": self._token}, {"id": 1, **command}):
                await socket.receive_json()
                await socket.send_json(message)
            assert (result := await socket.receive_json())["success"], result
            if then:
                await then(socket)

    async def _watch(self, subscribed):
        async def note_changes(socket):
            subscribed.set()
            async for message in socket:
                if message.type == aiohttp.WSMsgType.TEXT and (new := message.json()["event"]["data"]["new_state"]):
                    self.changes.append((new["entity_id"], new["state"]))

        await self._command({"type": "subscribe_events", "event_type": "state_changed"}, note_changes)


def _filled(fields, answers):
    """A form with these answers typed in, and else as it came."""
    filled = {}
    for field in fields:
        offered = field.get("default", field.get("description", {}).get("suggested_value"))
        value = _filled(field["schema"], answers) if "schema" in field else answers.get(field["name"], offered)
        if value is not None:
            filled[field["name"]] = value
    return filled
