"""Headless Chromium, driven through its DevTools protocol."""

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

CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--remote-debugging-port=0",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_PATIENCE_S = 60
until = partial(wait_until, timeout_s=_PATIENCE_S)


class Browser:
    def __init__(self, folder):
        as_root = ["--no-sandbox"] * (os.geteuid() == 0)
        self._process = subprocess.Popen(
            [CHROMIUM, *_FLAGS, *as_root, f"--user-data-dir={folder}"],
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        address = folder / "DevToolsActivePort"
        until(lambda: address.exists() and address.read_text())
        port, path = address.read_text().split()
        self._stack = ExitStack()
        self._socket = self._stack.enter_context(
            connect(f"ws://127.0.0.1:{port}{path}", max_size=None, proxy=None)
        )
        self._numbers, self._session, self.notices = count(1), {}, []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        request = {"id": next(self._numbers), "method": method, "params": params}
        self._socket.send(json.dumps(request | self._session))
        while (reply := json.loads(self._socket.recv(_PATIENCE_S))).get("id") != request["id"]:
            self.notices.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, url, width=390, height=844):
        """As a phone, unless it is wide."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 800}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url="about:blank")
        self.notices.clear()
        self.call("Page.navigate", url=url)

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def all(self, selector, part="textContent"):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.{part})")

    def noticed(self, method):
        return [each["params"] for each in self.notices if each.get("method") == method]

    def close(self):
        self._stack.close()
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
