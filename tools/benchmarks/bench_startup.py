"""Whole processes, as a multiple of bare Python, beside `llm` and LiteLLM."""

from harness import SHIFTGEAR, report_against_python, throwaway_home
from peers import litellm_asks, llm_asks
from support.provider import Provider

PROMPT = "why does this test fail only on CI?"


def main() -> None:
    with Provider() as provider, throwaway_home() as home:
        config = home / "local.toml"
        config.write_text(
            f'providers.local.chat = "{provider.url}"\n'
            'tiers = { fast = ["local/small"], smart = ["local/big"] }\n'
        )
        configured = (SHIFTGEAR, "--config", str(config))
        report_against_python(
            {
                "judge": (SHIFTGEAR, "judge", PROMPT),
                "judge, with tiers": (*configured, "judge", PROMPT),
                "ask, instant local provider": (*configured, "ask", PROMPT),
                "--help": (SHIFTGEAR, "--help"),
                "llm, the same call": llm_asks(home, provider.url, PROMPT),
                "LiteLLM, the same call": litellm_asks(provider.url, PROMPT),
            }
        )
