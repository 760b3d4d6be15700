"""`serve` beside LiteLLM's proxy, with judging and logging on. Needs Linux."""

import asyncio
import itertools
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp
from gateway_upstream import PIECES
from harness import SHIFTGEAR, throwaway_home
from peers import litellm_serves

from support.llama import free_port  # isort: skip

TOKEN = "sk-benchmark"
ROUNDS, ALONE, TOGETHER, SECONDS = 5, 100, 16, 2.0
PROMPTS = Path(__file__).parents[1] / "judge" / "heldout" / "test.jsonl"
SYSTEM = "You are a careful assistant in a code editor. " * 18  # brings a request to about 1 KB
CONFIG = """
[providers.local]
chat = "{upstream}/v1"
keys = [{{ name = "a", env = "BENCHMARK_KEY" }}]
[tiers]
fast = ["local/small"]
smart = ["local/big"]
[models."local/small"]
price = {{ input = 1.0, output = 5.0 }}
[models."local/big"]
price = {{ input = 5.0, output = 25.0 }}
efforts = ["low", "medium", "high"]
[judge]
chain = ["builtin"]
"""
_prompts = itertools.cycle(json.loads(line)["prompt"] for line in PROMPTS.read_bytes().splitlines())
_numbers = itertools.count()


class Server(NamedTuple):
    url: str
    pid: int

    def mib(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024


@contextmanager
def started(*command: str) -> Iterator[Server]:
    """The port is added as the last argument."""
    port = free_port()
    with subprocess.Popen([*command, str(port)], stdout=subprocess.DEVNULL) as process:
        try:
            yield Server(f"http://127.0.0.1:{port}", process.pid)
        finally:
            process.kill()


async def call(client: aiohttp.ClientSession, server: Server, **fields: object) -> bytes:
    """Each is a new conversation, so that every one is judged and logged as a turn."""
    messages = [
        {"role": "system", "content": f"{SYSTEM}{next(_numbers)}"},
        {"role": "user", "content": next(_prompts)},
    ]
    body = {"model": "auto", "messages": messages, **fields}
    async with client.post(f"{server.url}/v1/chat/completions", json=body) as response:
        return await response.read()


async def await_start(client: aiohttp.ClientSession, server: Server) -> None:
    async with asyncio.timeout(180):
        while True:
            with suppress(aiohttp.ClientConnectorError):
                await latency(client, server)
                return
            await asyncio.sleep(0.2)


async def latency(client: aiohttp.ClientSession, server: Server) -> float:
    seconds = []
    for _ in range(ALONE):
        began = time.perf_counter()
        await call(client, server)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds) * 1000


async def throughput(client: aiohttp.ClientSession, server: Server, count: int) -> float:
    work, began = iter(range(count)), time.perf_counter()

    async def worker() -> None:
        for _ in work:
            await call(client, server)

    await asyncio.gather(*(worker() for _ in range(TOGETHER)))
    return count / (time.perf_counter() - began)


async def compare(client: aiohttp.ClientSession, servers: dict[str, Server]) -> None:
    rounds: dict[str, list[tuple[float, float]]] = {name: [] for name in servers}
    for _, (name, server) in itertools.product(range(ROUNDS), servers.items()):
        alone = await latency(client, server)
        rounds[name].append((alone, await throughput(client, server, int(SECONDS * 1000 / alone))))
    ms = {name: statistics.median(each[0] for each in rounds[name]) for name in servers}
    rate = {name: statistics.median(each[1] for each in rounds[name]) for name in servers}
    added = {name: ms[name] - ms["direct"] for name in servers}
    for name, server in servers.items():
        print(f"{name:<10}{added[name]:7.2f} ms added{rate[name]:7.0f} /s{server.mib():6.0f} MiB")
    print(f"added latency: 1/{added['LiteLLM'] / added['shiftgear']:.1f} of LiteLLM's")
    print(f"throughput: {rate['shiftgear'] / rate['LiteLLM']:.1f} times LiteLLM's")


async def is_intact(client: aiohttp.ClientSession, server: Server, user: int) -> bool:
    *chunks, end = (await call(client, server, stream=True, user=str(user))).split(b"data: ")[1:]
    text = "".join(json.loads(each)["choices"][0]["delta"].get("content", "") for each in chunks)
    return end.strip() == b"[DONE]" and text.split() == [f"{user}.{n}" for n in range(PIECES)]


async def endure(client: aiohttp.ClientSession, server: Server, database: Path) -> None:
    intact = await asyncio.gather(*(is_intact(client, server, user) for user in range(200)))
    print(f"streams at once: {sum(intact)} of 200 intact")
    sizes = []
    for _ in range(4):
        await throughput(client, server, 5000)
        sizes.append(f"{server.mib():.1f}")
    print(f"MiB after each 5,000 requests: {', '.join(sizes)}; peak {server.mib('VmHWM'):.1f}")
    with closing(sqlite3.connect(database, timeout=30, isolation_level=None)) as holder:
        [(turns,)] = holder.execute("SELECT count(*) FROM turns WHERE judge = 'builtin'")
        print(f"turns judged and logged: {turns:,}")
        seconds = []
        for statement in ("SELECT 1", "BEGIN IMMEDIATE"):
            holder.execute(statement)
            began = time.perf_counter()
            assert await is_intact(client, server, 0)
            seconds.append(time.perf_counter() - began)
    print(f"a stream with the database held: {seconds[1] / seconds[0]:.2f} times as long")


async def measure(servers: dict[str, Server], database: Path) -> None:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
        headers={"authorization": f"Bearer {TOKEN}"},
        raise_for_status=True,
    ) as client:
        for server in servers.values():
            await await_start(client, server)
        await compare(client, servers)
        await endure(client, servers["shiftgear"], database)


def main() -> None:
    with throwaway_home() as home, ExitStack() as stack:
        script = Path(__file__).with_name("gateway_upstream.py")
        upstream = stack.enter_context(started(sys.executable, str(script)))
        (home / "config.toml").write_text(CONFIG.format(upstream=upstream.url))
        os.environ.update(SHIFTGEAR_SERVE_TOKEN=TOKEN, BENCHMARK_KEY="upstream")
        servers = {
            "direct": upstream,
            "shiftgear": stack.enter_context(started(SHIFTGEAR, "serve", "--quiet", "--port")),
            "LiteLLM": stack.enter_context(started(*litellm_serves(home, upstream.url, TOKEN))),
        }
        asyncio.run(measure(servers, home / "state.db"))
