"""Token counts and what they cost."""

from typing import Annotated

from msgspec import Meta, Struct

Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class Usage(Struct, frozen=True):
    """Four disjoint counts: a cached token is never also an `input` token."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
        )


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """USD a million tokens. Without a cache rate, those tokens cost the same as input."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None

    def cost(self, usage: Usage) -> float:
        millionths = (
            usage.input * self.input
            + usage.cache_read * (self.input if self.cache_read is None else self.cache_read)
            + usage.cache_write * (self.input if self.cache_write is None else self.cache_write)
            + usage.output * self.output
        )
        return round(millionths / 1e6, 12)


def estimate_tokens(text: str) -> int:
    """Four bytes a token is close for English and code, and for Chinese at three a character."""
    return len(text.encode(errors="replace")) // 4 + 1
