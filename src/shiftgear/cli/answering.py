"""Answering one prompt for `ask`, and showing the answer."""

import sys
from typing import Any

from msgspec import Struct

from shiftgear.base.errors import ConfigError, ShiftgearError, UsageError
from shiftgear.base.terms import TIERS, Effort, Tier
from shiftgear.base.text import counted, dollars, duration
from shiftgear.cli import terminal
from shiftgear.cli.decision_view import decision_fields, route_line
from shiftgear.cli.options import shared
from shiftgear.cli.progress import Spinner
from shiftgear.config.load import config_path
from shiftgear.dispatch.call import Answer, ConversationCall
from shiftgear.judges.verdict import Question
from shiftgear.protocols.conversation import Message, Request
from shiftgear.routing.decision import Decision, Demands
from shiftgear.routing.router import Router
from shiftgear.routing.turn import Turn, TurnRequest
from shiftgear.state import sessions
from shiftgear.state.log import total_cost


class AskSettings(Struct, frozen=True):
    demands: Demands
    judges: tuple[str, ...] | None
    system: str | None
    session: str | None
    wait: float
    timeout: float | None


def demands_from(
    router: Router, tier: Tier | None, model: str | None, effort: Effort | None
) -> Demands:
    if tier and model is not None:
        raise UsageError("--tier and --model both choose the model. Give only one.")
    if model is not None and model.lower() not in ("auto", *TIERS):
        return Demands(model=router.catalogue.model(model), effort=effort)
    if not (router.config.tiers.fast or router.config.tiers.smart):
        raise ConfigError(
            f"No models are set up. Pass --model, or put this in {config_path(shared.config_file)}:"
            '\n[tiers]\nfast = ["openai/gpt-6-luna"]\nsmart = ["anthropic/claude-opus-5-5"]'
        )
    named = next((each for each in TIERS if each == (model or "").lower()), None)
    return Demands(tier=tier or named, effort=effort)


class Screen:
    """Shows an answer as it arrives: as it is in a pipe, and made harmless on a terminal."""

    def __init__(self, streaming: bool) -> None:
        self.spinner = Spinner()
        self._streaming = streaming
        self._last = ""

    def show(self, text: str) -> None:
        if self._streaming:
            self.spinner.stop()
            sys.stdout.write(terminal.inert(text) if sys.stdout.isatty() else text)
            sys.stdout.flush()
            self._last = text

    def close(self) -> None:
        self.spinner.stop()
        if self._last and not self._last.endswith("\n"):
            print(flush=True)


def answer_one(router: Router, settings: AskSettings, prompt: str, as_json: bool) -> None:
    screen = Screen(streaming=not as_json)
    try:
        turn, decision, answer = router.run(_converse(router, settings, prompt, screen))
    finally:
        screen.close()
    fields = answer_fields(turn, decision, answer)
    if as_json:
        terminal.print_json(fields)
    terminal.aside(_receipt(turn, answer))
    if answer.reply.finish == "length":
        raise ShiftgearError(
            f"The answer is incomplete: {answer.route.model.name} ran into its output cap."
        )


async def _converse(
    router: Router, settings: AskSettings, prompt: str, screen: Screen
) -> tuple[Turn, Decision, Answer]:
    state, session = router.state, settings.session
    earlier = (
        [Message(*pair) for pair in sessions.read_conversation(state, session)] if session else []
    )
    system = settings.system
    if session and system is None:
        system = sessions.read_session(state, session).system
    question = Question(prompt, last_answer=earlier[-1].text if earlier else None)
    turn = Turn(
        router,
        TurnRequest("ask", question, session, demands=settings.demands, judges=settings.judges),
    )
    if turn.opinion.to_ask:
        screen.spinner.show("judging")
    decision = await turn.decide()
    _announce(router, decision)
    screen.spinner.show("waiting for the answer")
    request = Request((*earlier, Message("user", prompt)), system, cache=bool(session))
    call = ConversationCall(request, screen.show)
    answer = await turn.answer(decision, call, wait=settings.wait, timeout=settings.timeout)
    if session and answer.reply.text:
        await state.write(
            lambda: sessions.append_exchange(state, session, system, prompt, answer.reply.text)
        )
    return turn, decision, answer


def _announce(router: Router, decision: Decision) -> None:
    if decision.action == "hold":
        terminal.note(f"No judge gave a verdict, so the {decision.tier} tier is held.")
    fields = decision_fields(router, decision)
    terminal.aside(route_line(fields))
    if shared.verbose:
        terminal.aside(f"{decision.action}: {decision.reason}")
    asked = decision.demands.effort
    if asked and fields["model"] and fields["effort"] != asked:
        instead = f"{fields['effort']} is" if fields["effort"] else "none is"
        terminal.note(f"{fields['model']} is not known to take effort {asked}, so {instead} sent.")


def answer_fields(turn: Turn, decision: Decision, answer: Answer) -> dict[str, Any]:
    """What `ask --json` prints."""
    judging = [attempt for attempt in turn.ledger.attempts if attempt.purpose == "judge"]
    return decision_fields(turn.router, decision, answer.route.model) | {
        "text": answer.reply.text,
        "finish": answer.reply.finish,
        "credential": answer.attempt.credential,
        "usage": answer.reply.usage,
        "cost_usd": answer.attempt.cost_usd,
        "judge_cost_usd": total_cost(judging),
    }


def _receipt(turn: Turn, answer: Answer) -> str:
    usage, parts = answer.reply.usage, [str(answer.route)]
    if usage:
        cached = f" ({usage.cache_read:,} cached)" if usage.cache_read else ""
        parts.append(f"{usage.prompt_tokens:,} in{cached}, {counted(usage.output, 'token')} out")
        parts.append(f"{answer.attempt.tokens_per_second or 0:,.0f}/s")
    cost = total_cost(turn.ledger.attempts)
    parts += [duration(answer.attempt.seconds), "cost unknown" if cost is None else dollars(cost)]
    return " · ".join(parts)
