"""Checking an answer against the user's JSON Schema."""

from pathlib import Path
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from shiftgear.asking.attachments import read_input_file
from shiftgear.base.errors import UsageError
from shiftgear.base.text import decode_text


class AnswerSchema:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            schema = msgspec.json.decode(decode_text(read_input_file(path), str(path)))
            if not isinstance(schema, dict):
                raise SchemaError("it must be an object")
            kind = validator_for(schema, default=Draft202012Validator)
            kind.check_schema(schema)
        except (msgspec.DecodeError, SchemaError, RecursionError, TypeError) as error:
            problem = getattr(error, "message", error)
            raise UsageError(f"{path} is not a JSON Schema: {problem}. Correct it.") from None
        self._refuse_outside_references(schema)
        # An empty registry, or jsonschema would fetch whatever URL a reference names.
        self._validator = kind(schema, registry=Registry())
        self.wants_an_object = schema.get("type") == "object"
        self.instruction = (
            "Reply with only a JSON value that is valid under this JSON Schema:\n"
            + msgspec.json.encode(schema).decode()
        )

    def problem_with(self, text: str) -> str | None:
        try:
            value = msgspec.json.decode(text)
            error = best_match(self._validator.iter_errors(value))
        except (msgspec.DecodeError, RecursionError) as error_:
            return f"it is not JSON ({error_})"
        except Unresolvable as error_:
            raise self._unresolvable(error_.ref) from None
        return f"at {error.json_path}, {error.message[-300:]}" if error else None

    def _refuse_outside_references(self, part: Any) -> None:
        if isinstance(part, dict):
            reference = part.get("$ref")
            if isinstance(reference, str) and not reference.startswith("#"):
                raise self._unresolvable(reference)
            part = list(part.values())
        for inner in part if isinstance(part, list) else ():
            self._refuse_outside_references(inner)

    def _unresolvable(self, reference: str) -> UsageError:
        return UsageError(
            f"{self._path} refers to {reference}, which is not in it. Put that under $defs."
        )
