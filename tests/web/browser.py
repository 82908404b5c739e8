"""Headless Chromium, driven through chromedriver's HTTP protocol. It can reach only loopback."""

import base64
import contextlib
import json
import shutil
import socket
import subprocess
import urllib.request

from tests.labs import free_ports
from tests.support import eventually, need

ENTER, ESCAPE, RIGHT = "\ue007", "\ue00c", "\ue014"
FLAGS = [
    "--headless",
    "--no-sandbox",  # it has none for root
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-lcd-text",
    "--disable-ipc-flooding-protection",  # or it ignores changes of the URL past 200 in 10 s
    "--no-proxy-server",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Browser:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/session"
        wanted = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": FLAGS},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }
        self.url += "/" + self.call("", capabilities={"alwaysMatch": wanted})["sessionId"]
        self.resize(1600, 1000)

    def call(self, path, method="POST", **body):
        data = json.dumps(body).encode() if method == "POST" else None
        request = urllib.request.Request(self.url + path, data, method=method)
        with direct.open(request, timeout=90) as answer:
            return json.load(answer)["value"]

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=size)

    def open(self, url, until="body"):
        self.call("/url", url=url)
        self.wait(until)

    def run(self, script, *arguments):
        return self.call("/execute/sync", script=script, args=arguments)

    def each(self, selector, expression):
        """A JavaScript expression's value for each matching element `e`."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.run(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def wait(self, selector):
        return eventually(lambda: self.texts(selector), 60)

    def click(self, selector):
        (element,) = self.call("/element", using="css selector", value=selector).values()
        self.call(f"/element/{element}/click")

    def click_at(self, x, y):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.call("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def press(self, keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    @contextlib.contextmanager
    def in_frame(self):
        self.call("/frame", id=0)
        yield
        self.call("/frame/parent")

    def errors(self):
        """What the console has had since the last call."""
        return [entry["message"] for entry in self.call("/se/log", type="browser")]

    def printed(self, width, height):
        """The PDF, on paper of so many centimetres."""
        paper = {"width": width, "height": height}
        return base64.b64decode(self.call("/print", page=paper, shrinkToFit=False))

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot", "GET"))


@contextlib.contextmanager
def chromium():
    need("chromium", "chromedriver")
    port = free_ports(1)
    command = ["chromedriver", f"--port={port}", "--silent"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as driver:
        try:
            eventually(lambda: listens(port))
            browser = Browser(port)
            try:
                yield browser
            finally:
                browser.call("", "DELETE")
        finally:
            driver.terminate()
