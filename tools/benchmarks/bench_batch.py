"""ask --batch through two keys, each limited to 20 requests a second, and its memory."""

from pathlib import Path

from harness import SHIFTGEAR, Cost, run_once, throwaway_home
from support.limits import RateLimit
from support.provider import Provider

ROWS = 2000
PER_SECOND = 20


def run_batch(provider: Provider, rows: int, setting: str = "") -> Cost:
    config = f"""
        [providers.local]
        chat = "{provider.url}"
        keys = [
            {{ name = "a", command = ["echo", "a"] }},
            {{ name = "b", command = ["echo", "b"] }},
        ]
        {setting}
    """
    with throwaway_home(config) as home:
        Path(home, "rows").write_text("".join(f"summarise file {n}\n" for n in range(rows)))
        files = ("--batch", str(home / "rows"), "--output", str(home / "out"))
        return run_once((SHIFTGEAR, "ask", "--quiet", "--model", "local/m", *files))


def main() -> None:
    declared = f"requests_per_minute = {PER_SECOND * 60}"
    for shape, setting in [("sliding", declared), ("sliding", ""), ("fixed", ""), ("bucket", "")]:
        with Provider() as provider:
            limit = provider.answer = RateLimit(PER_SECOND, shape)
            share = ROWS / run_batch(provider, ROWS, setting).seconds / (2 * PER_SECOND)
            refused = limit.refused / len(provider.requests)
        known = "declared" if setting else "found"
        print(f"{shape:<8}{known:<9}{share:5.0%} of the limit, {refused:.1%} refused", flush=True)
    for rows in (ROWS, 10 * ROWS):
        with Provider() as provider:
            cost = run_batch(provider, rows)
        print(f"no limit, {rows:>6,} rows{cost.seconds:7.1f} s{cost.peak_mib:7.0f} MiB")
