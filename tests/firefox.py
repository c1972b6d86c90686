"""A stock Firefox, which Playwright cannot drive, through its own Marionette protocol."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

_PREFERENCES = {
    "marionette.port": 0,  # It picks a free port on loopback, and writes it in the profile.
    "network.dns.disabled": True,  # Or Firefox itself would go to the network as it starts.
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.startup.page": 0,
}


class Firefox:
    """Each message is its length in bytes, a colon, and JSON."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession")

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result.get("value", result) if isinstance(result, dict) else result

    def evaluate(self, function, *arguments):
        return self.send(
            "ExecuteScript", script=f"return ({function})(...arguments)", args=arguments
        )

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def launched(program, profile):
    lines = [f'user_pref("{name}", {json.dumps(value)});' for name, value in _PREFERENCES.items()]
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = os.environ | {"HOME": str(profile)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as process:
        try:
            port_file = profile / "MarionetteActivePort"
            while not (port_file.exists() and port_file.read_text()):
                assert process.poll() is None, "Firefox did not start"
                time.sleep(0.05)
            address = ("127.0.0.1", int(port_file.read_text()))
            with socket.create_connection(address, 120) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()
