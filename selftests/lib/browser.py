# SPDX-License-Identifier: GPL-2.0-only
"""Drives headless Chromium through its DevTools pipe, with real mouse and keyboard input."""

import base64
import fcntl
import json
import os
import shutil
import subprocess
import time
import unittest
from pathlib import Path
from typing import Any

import tool

PATIENCE = 120
WIDE, NARROW = (1200, 800), (420, 800)
FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--enable-unsafe-swiftshader",
         "--allow-file-access-from-files", "--remote-debugging-pipe")


class Browser:
    def __init__(self) -> None:
        program = shutil.which("chromium")
        if not program:
            raise unittest.SkipTest("there is no chromium; run selftests/install-packages test")
        (commands, sink), (source, answers) = os.pipe(), os.pipe()

        def attach() -> None:
            spares = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (commands, answers)]
            for number, spare in zip((3, 4), spares):
                os.dup2(spare, number)

        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            [program, *FLAGS, *sandbox, f"--user-data-dir={Path('chromium').resolve()}"],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, close_fds=False,
            preexec_fn=attach)
        os.close(commands)
        os.close(answers)
        self.sink, self.source, self.pending = sink, source, b""
        self.count = 0
        self.events: list[tool.Json] = []
        self.session: tool.Json = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        """Chromium ends when its pipe does."""
        os.close(self.sink)
        self.process.wait()
        os.close(self.source)

    def call(self, method: str, **parameters: object) -> tool.Json:
        self.count += 1
        command = {"id": self.count, "method": method, "params": parameters, **self.session}
        os.write(self.sink, json.dumps(command).encode() + b"\0")
        while True:
            while b"\0" not in self.pending:
                more = os.read(self.source, 1 << 20)
                assert more, "Chromium has ended"
                self.pending += more
            text, self.pending = self.pending.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") == self.count:
                assert "result" in message, message
                result: tool.Json = message["result"]
                return result
            self.events.append(message)

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, expression: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(f"Boolean({expression})"):
            assert time.monotonic() < deadline, f"never true: {expression}; {self.complaints()}"
            time.sleep(0.05)

    def open(self, page: object, fragment: str = "", size: tuple[int, int] = WIDE,
             scheme: str = "light") -> None:
        """Always loads the page anew, which a change of the fragment alone would not."""
        self.call("Page.navigate", url="about:blank")
        self.wait_for("location.href == 'about:blank'")
        self.events.clear()
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                  deviceScaleFactor=1, mobile=False)
        url = Path(str(page)).resolve().as_uri()
        self.call("Page.navigate", url=url + fragment)
        self.wait_for(f"location.href.startsWith('{url}') && document.readyState == 'complete'")

    def texts(self, selector: str) -> list[str]:
        texts: list[str] = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.textContent)")
        return texts

    def text(self, selector: str) -> str:
        [text] = self.texts(selector)
        return text

    def rows(self, selector: str) -> list[list[str]]:
        """The cells of each table row in these elements."""
        rows: list[list[str]] = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector + ' tr')})]"
            ".map(row => [...row.cells].map(cell => cell.textContent))")
        return rows

    def overflowing(self) -> list[str]:
        """The text of whatever reaches past the window's edge, or has to be scrolled sideways."""
        texts: list[str] = self.evaluate("""[...document.querySelectorAll('body *')].filter(node =>
            node.getBoundingClientRect().right > document.documentElement.clientWidth + 0.5 ||
            (node.scrollWidth > node.clientWidth + 1 && node.clientWidth &&
             getComputedStyle(node).overflowX != 'hidden' && !node.matches('input, select'))
        ).map(node => `${node.tagName} ${node.textContent.slice(0, 80)}`)""")
        return texts

    def box(self, selector: str, text: str = "") -> tool.Json:
        """Of the first such element, with this text if one is given; it is scrolled into view."""
        box: tool.Json = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".filter(node => [node.textContent, ''].includes({json.dumps(text)})).slice(0, 1)"
            ".map(node => (node.scrollIntoView({ block: 'nearest' }), "
            "node.getBoundingClientRect().toJSON()))[0]")
        assert box, f"no {selector} reads {text!r}"
        return box

    def hover(self, selector: str, text: str = "") -> tool.Json:
        box = self.box(selector, text)
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **middle)
        return middle

    def click(self, selector: str, text: str = "") -> None:
        middle = self.hover(selector, text)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **middle)

    def back(self) -> None:
        before = json.dumps(self.evaluate("location.href"))
        self.evaluate("history.back()")
        self.wait_for(f"location.href != {before}")

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def press(self, key: str) -> None:
        """With a key's code the browser acts on it too, as by pressing the focused button."""
        code = {"Enter": 13, "End": 35, "ArrowUp": 38, "ArrowDown": 40}.get(key, 0)
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code,
                      text="\r" if key == "Enter" else "")

    def screenshot(self, name: str) -> None:
        """Of the whole page. Kept only if $UNSKEW_SCREENSHOTS names a directory."""
        if directory := os.environ.get("UNSKEW_SCREENSHOTS"):
            whole = {**self.call("Page.getLayoutMetrics")["cssContentSize"], "scale": 1,
                     "width": self.evaluate("innerWidth")}
            picture = self.call("Page.captureScreenshot", clip=whole, captureBeyondViewport=True)
            Path(directory, f"{name}.png").write_bytes(base64.b64decode(picture["data"]))

    def requests(self) -> list[str]:
        return [event["params"]["request"]["url"] for event in self.events
                if event.get("method") == "Network.requestWillBeSent"]

    def complaints(self) -> list[tool.Json]:
        return [event for event in self.events if event.get("method") in (
            "Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")]
