"""Requests and replies, in terms that belong to no one protocol."""

from typing import Any, Literal

from msgspec import Struct, field

from shiftgear.base.terms import Effort
from shiftgear.base.usage import Usage

Finish = Literal["stop", "length", "tool_calls", "refusal"]


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema

    def described(self, schema_key: str) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, schema_key: self.parameters}


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # JSON exactly as the model wrote it, which may be malformed or cut short


class Image(Struct, frozen=True):
    media_type: str
    base64: str

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class Reasoning(Struct, frozen=True):
    """Thinking in its protocol's own form. Signed or encrypted, so only its model gets it back."""

    model: str
    parts: tuple[dict[str, Any], ...]


class Message(Struct, frozen=True):
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    images: tuple[Image, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: Reasoning | None = None
    tool_call_id: str = ""
    failed: bool = False  # whether the tool that this message answers for went wrong

    def reasoning_for(self, model: str) -> tuple[dict[str, Any], ...]:
        return self.reasoning.parts if self.reasoning and self.reasoning.model == model else ()


class Request(Struct, frozen=True):
    messages: tuple[Message, ...]
    system: str | None = None
    tools: tuple[Tool, ...] = ()
    effort: Effort | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    json_reply: bool = False
    cache: bool = False  # whether the conversation is expected to go on


class Delta(Struct, frozen=True):
    """A piece of content. Anything else in a stream is only a sign of life."""

    kind: Literal["text", "thinking", "tool"]
    text: str


class Reply(Struct):
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: list[dict[str, Any]] = field(default_factory=list)
    finish: Finish = "stop"
    usage: Usage | None = None
    cost_usd: float | None = None  # as the provider billed it
    version: str | None = None  # the model's name as the provider gave it

    def as_message(self, model: str) -> Message:
        reasoning = Reasoning(model, tuple(self.reasoning)) if self.reasoning else None
        return Message("assistant", self.text, tool_calls=self.tool_calls, reasoning=reasoning)
