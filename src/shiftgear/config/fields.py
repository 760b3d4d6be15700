"""The kinds of value that the config's tables are made of."""

from typing import Annotated

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(gt=0, le=1e8)]
Count = Annotated[int, Meta(ge=1)]
Penalty = Annotated[float, Meta(ge=1, le=1e6)]
Command = Annotated[tuple[str, ...], Meta(min_length=1)]
Variable = Annotated[
    str, Meta(pattern=r"^[A-Za-z_]\w*\Z", description="the name of an environment variable")
]
Name = Annotated[
    str,
    Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,64}\Z", description="a name of up to 64 characters"),
]
Url = Annotated[
    str,
    Meta(
        pattern=r"^(?i:https?)://(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?(?:[/?][!-~]*)?\Z",
        description="an http:// or https:// URL without a user name or password",
    ),
]


class Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass
