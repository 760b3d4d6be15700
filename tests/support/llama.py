"""A real llama-server on loopback, as .ci/programs/llama.sh installs it."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from types import SimpleNamespace


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def llama_server(key):
    port = free_port()
    command = [os.environ["TEST_LLAMA_SERVER"], "-m", os.environ["TEST_LLAMA_MODEL"]]
    command += f"--host 127.0.0.1 --port {port} --api-key {key} -c 4096 -t 1 -np 1".split()
    command += ["--temp", "0", "--predict", "200"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            _wait_until_healthy(server, port)
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}/v1")
        finally:
            server.kill()


def _wait_until_healthy(server, port):
    give_up = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < give_up:
        with suppress(OSError):
            connection = HTTPConnection("127.0.0.1", port, timeout=5)
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.1)
    raise RuntimeError("llama-server did not start")
