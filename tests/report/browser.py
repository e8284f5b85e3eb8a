"""Drives one headless Chromium through its DevTools protocol, over a pipe."""

import base64
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]

# Chromium reads commands from descriptor 3 and answers on 4.
REDIRECT = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'

TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    """One tab, which shows local files."""

    def __init__(self) -> None:
        program = shutil.which("chromium")
        if program is None:
            raise FileNotFoundError("chromium is not on PATH; tests/report.sh installs it")
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        command = [program, *FLAGS, f"--user-data-dir={self.profile.name}"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")
        self.process = subprocess.Popen(
            ["sh", "-c", REDIRECT, "sh", *command, "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.unread = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")

    def close(self) -> None:
        """Chromium ends when its pipe does."""
        self.process.communicate()
        self.profile.cleanup()

    def call(self, method: str, **params: Any) -> Any:
        assert self.process.stdin
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            if not (more := os.read(self.process.stdout.fileno(), 1 << 20)):
                raise EOFError(f"Chromium has ended, with status {self.process.wait()}")
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def seen(self, method: str) -> list[Any]:
        """The events of one kind since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, page: Path, fragment: str = "", width: int = 1280) -> None:
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        # By way of another page, since a change of fragment alone loads nothing.
        for url in ["about:blank", page.resolve().as_uri() + fragment]:
            self.events.clear()
            load = (self.call("Page.navigate", url=url)["loaderId"], "load")
            while load not in [
                (it["loaderId"], it["name"]) for it in self.seen("Page.lifecycleEvent")
            ]:
                self.receive()
        self.evaluate(TWO_FRAMES)

    def prefer(self, scheme: str) -> None:
        """Asks for the light or the dark colours."""
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    def evaluate(self, code: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{code}: {reply['result']}")
        return reply["result"].get("value")

    def each(self, selector: str, code: str) -> Any:
        """The value of `code` for each element `it` that matches."""
        matches = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{matches}.map(it => {code})")

    def texts(self, selector: str) -> list[str]:
        """What the matching elements show, with single spaces."""
        return [
            " ".join(text.split()) for text in self.each(selector, "it.innerText ?? it.textContent")
        ]

    def box(self, selector: str) -> Any:
        """Where the first match is in the window."""
        return self.each(selector, "it.getBoundingClientRect().toJSON()")[0]

    def drag(self, selector: str, start: float, end: float) -> None:
        """Presses and releases the mouse near the top of an element, at shares of its width."""
        first = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{first}.scrollIntoView({{block: 'center'}}), {TWO_FRAMES}")
        box = self.box(selector)
        for kind, share in [
            ("Moved", start),
            ("Pressed", start),
            ("Moved", end),
            ("Released", end),
        ]:
            place = {"x": box["x"] + share * box["width"], "y": box["y"] + 8}
            self.call(
                "Input.dispatchMouseEvent",
                type=f"mouse{kind}",
                button="left",
                clickCount=1,
                **place,
            )

    def click(self, selector: str, share: float = 0.5) -> None:
        self.drag(selector, share, share)

    def photograph(self, path: Path, top: float, bottom: float) -> None:
        """Saves a band of the page as a PNG."""
        width = self.evaluate("innerWidth")
        clip = {"x": 0, "y": top, "width": width, "height": bottom - top, "scale": 1}
        image = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(image["data"]))
