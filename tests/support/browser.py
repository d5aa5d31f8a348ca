"""Headless browsers: Chromium through its DevTools protocol, and Firefox through WebDriver BiDi."""

import base64
import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from functools import partial
from itertools import count

from websockets.sync.client import connect

from tests.support.broker import wait_until

_CHROMIUM_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
    "network.captive-portal-service.enabled": False,
}
_PATIENCE_S = 90
until = partial(wait_until, timeout_s=_PATIENCE_S)


class Browser:
    program: str | None

    def _start(self, arguments, address_file, url_of):
        self._process = subprocess.Popen(
            [self.program, "--headless", "--remote-debugging-port=0", *arguments],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        until(lambda: address_file.exists() and address_file.read_text())
        self._stack, url = ExitStack(), url_of(address_file.read_text())
        self._socket = self._stack.enter_context(connect(url, max_size=None, proxy=None))
        self._numbers, self._session, self._notices = count(1), {}, []

    def call(self, method, **params):
        request = {"id": next(self._numbers), "method": method, "params": params}
        self._socket.send(json.dumps(request | self._session))
        while (reply := json.loads(self._socket.recv(_PATIENCE_S))).get("id") != request["id"]:
            self._notices.append(reply)
        assert "error" not in reply and "exceptionDetails" not in reply["result"], reply
        return reply["result"]

    def open(self, url, width=390, height=664):
        """By default, in what a phone's browser leaves for a page."""
        self._navigate("about:blank")
        self.resize(width, height)
        self._notices.clear()
        self._navigate(url)

    def all(self, selector, part="textContent"):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.{part})")

    def boxes(self, selector):
        return self.all(selector, "getBoundingClientRect().toJSON()")

    def screenshot(self):
        return base64.b64decode(self._capture()["data"])

    def close(self):
        self._stack.close()
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _noticed(self, method):
        return [each["params"] for each in self._notices if each.get("method") == method]


class Chromium(Browser):
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")

    def __init__(self, folder):
        as_root = ["--no-sandbox"] * (os.geteuid() == 0)
        self._start(
            [*_CHROMIUM_FLAGS, *as_root, f"--user-data-dir={folder}"],
            folder / "DevToolsActivePort",
            lambda text: "ws://127.0.0.1:{}{}".format(*text.split()),
        )
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Runtime", "Network"):
            self.call(f"{domain}.enable")

    @property
    def errors(self):
        return self._noticed("Runtime.exceptionThrown")

    @property
    def requested(self):
        return [each["request"]["url"] for each in self._noticed("Network.requestWillBeSent")]

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 800}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def evaluate(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        return reply["result"].get("value")

    def _navigate(self, url):
        self.call("Page.navigate", url=url)

    def _capture(self):
        return self.call("Page.captureScreenshot")


class Firefox(Browser):
    program = shutil.which("firefox-esr")

    def __init__(self, folder):
        lines = [f"user_pref({json.dumps(each)[1:-1]});\n" for each in _FIREFOX_PREFERENCES.items()]
        (folder / "user.js").write_text("".join(lines))
        self._start(
            ["--profile", folder],
            folder / "WebDriverBiDiServer.json",
            lambda text: "ws://{ws_host}:{ws_port}/session".format(**json.loads(text)),
        )
        self.call("session.new", capabilities={})
        self._tab = self.call("browsingContext.create", type="tab")["context"]
        events = ["log.entryAdded", "network.beforeRequestSent"]
        self.call("session.subscribe", events=events, contexts=[self._tab])

    @property
    def errors(self):
        return [each for each in self._noticed("log.entryAdded") if "stackTrace" in each]

    @property
    def requested(self):
        return [each["request"]["url"] for each in self._noticed("network.beforeRequestSent")]

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.call("browsingContext.setViewport", context=self._tab, viewport=size)

    def evaluate(self, script):
        expression, target = f"JSON.stringify(({script}) ?? null)", {"context": self._tab}
        reply = self.call(
            "script.evaluate", expression=expression, target=target, awaitPromise=False
        )
        return json.loads(reply["result"]["value"])

    def _navigate(self, url):
        self.call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def _capture(self):
        return self.call("browsingContext.captureScreenshot", context=self._tab)
