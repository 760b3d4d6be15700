"""`ask`, `stats` and `log` on a log of a million calls."""

import random
import time

from harness import SHIFTGEAR, interleaved, run_once, throwaway_home
from support.provider import Provider

from shiftgear.state.database import State

CONFIG = """
providers.local.chat = "{url}"
spending.monthly_usd = 1e9
models."local/m".price = {{ input = 1, output = 1 }}
[tiers]
fast = ["anthropic/claude-haiku-5-5"]
smart = ["openai/gpt-6.2-sol"]
"""
CALLS, CALLS_A_TURN, DAYS = 1_000_000, 5, 90


def fill(state: State) -> None:
    chance, start = random.Random(1), time.time() - DAYS * 86400
    for turn in range(CALLS // CALLS_A_TURN):
        at = start + turn * CALLS_A_TURN / CALLS * DAYS * 86400
        tier, model = chance.choice([("fast", "a/small"), ("smart", "b/big")])
        common = {"at": at, "tag": f"run-{turn // 500}", "model": model}
        decision = {"command": "serve", "session": f"s{turn // 20}", "prompt": "word " * 40}
        decision |= {"prompt_tokens": 50, "orchestrate": 0, "mode": "auto", "gear": "default"}
        decision |= {"tier": tier, "action": "stay", "reason": "", "outcome": "answered"}
        call = {"purpose": "answer", "credential": "work", "protocol": "chat", "trial": 0}
        call |= {"turn": state.insert("turns", common | decision), "cost_usd": 0.01}
        call |= {"input": 10, "cache_read": 20_000, "cache_write": 500, "output": 300}
        for _ in range(CALLS_A_TURN):
            state.insert("attempts", common | call | {"seconds": chance.uniform(1, 20)})


def main() -> None:
    with Provider() as provider, throwaway_home(CONFIG.format(url=provider.url)) as home:
        state = State()
        state.write_blocking(lambda: fill(state))
        state.close()
        run_once((SHIFTGEAR, "stats", "--since", "1m"))  # looks the prices up
        for command in ("stats", "stats --since 1d", "stats --tag run-7", "log", "log --failed"):
            cost = run_once((SHIFTGEAR, *command.split()))
            print(f"{command:<20}{cost.seconds:7.2f} s{cost.peak_mib:7.0f} MiB")
        ask = (SHIFTGEAR, "--config", str(home / "config.toml"), "ask", "-m", "local/m", "hello")
        full, empty = interleaved(
            {name: ("env", f"SHIFTGEAR_HOME={home / name}", *ask) for name in (".", "empty")}
        ).values()
        print(f"ask takes {full.seconds / empty.seconds:.2f} times as long as with an empty log")
