"""Flows and advisors, whole processes, against a provider whose calls take a second."""

from harness import SHIFTGEAR, interleaved, throwaway_home
from support.provider import Provider
from support.replies import Say

CONFIG = """
providers.local.chat = "{url}"
tiers = {{ fast = ["local/small"], smart = ["local/big"] }}
judge.chain = ["builtin"]
advisors.one = {{ actor = "local/actor", advisors = ["local/big"], plan = "always" }}
advisors.two = {{ actor = "local/actor", advisors = ["local/quick", "local/big"], plan = "always" }}
"""
SECONDS = {"small": 1, "big": 1, "quick": 0.8, "actor": 0}


def main() -> None:
    with Provider() as provider, throwaway_home(CONFIG.format(url=provider.url)) as home:
        provider.answer = lambda request: Say(delay=SECONDS[request.model])
        flows, advised = {}, {}
        for count in (1, 8):
            file = home / f"{count}.toml"
            file.write_text(f'mode = "parallel"\nconcurrency = 8\ntasks = {["recon"] * count}')
            flows[f"a flow of {count}"] = (SHIFTGEAR, "flow", "run", "-q", str(file), "look")
        for title, name in {"the slower advisor": "one", "two advisors": "two"}.items():
            advised[title] = (SHIFTGEAR, "ask", "-m", name, "plan this")
        for commands in (flows, advised):
            costs = interleaved(commands, rounds=7)
            alone = next(iter(costs.values())).seconds
            for name, (seconds, mib) in costs.items():
                print(f"{name:<20}{seconds:6.2f} s{seconds / alone:6.2f} x{mib:6.0f} MiB")
