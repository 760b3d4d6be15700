"""Secrets in one file: a Fernet token, under a key that scrypt derives from the passphrase."""

import base64
import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from msgspec import Meta, Struct

from shiftgear.base.files import write_atomically
from shiftgear.credentials.credential import SecretUnavailableError
from shiftgear.credentials.store.locks import locked

_VERSION = 1


class _Sealed(Struct):
    version: int
    salt: Annotated[bytes, Meta(min_length=16)]
    fernet: str


class EncryptedFile:
    def __init__(self, path: Path, passphrase: str) -> None:
        self.name = f"the encrypted file {path}"
        self._path = path
        self._passphrase = passphrase

    def read(self, slot: str) -> str | None:
        return self._open()[1].get(slot)

    def write(self, slot: str, text: str | None) -> None:
        with locked(self._path.name):
            salt, slots = self._open()
            slots.pop(slot, None)
            content = msgspec.json.encode(slots if text is None else slots | {slot: text})
            token = _cipher(self._passphrase, salt).encrypt(content).decode()
            try:
                write_atomically(self._path, msgspec.json.encode(_Sealed(_VERSION, salt, token)))
            except OSError as error:
                raise self._refusal(f"cannot be written: {error.strerror}", "Mend that") from None

    def _open(self) -> tuple[bytes, dict[str, str]]:
        try:
            sealed = msgspec.json.decode(self._path.read_bytes(), type=_Sealed)
        except FileNotFoundError:
            return os.urandom(16), {}
        except OSError as error:
            raise self._refusal(f"cannot be read: {error.strerror}", "Mend that") from None
        except ValueError:
            raise self._refusal("is damaged", "Restore it, or move it aside") from None
        if sealed.version > _VERSION:
            raise self._refusal("was written by a later shiftgear", "Upgrade to use it")
        try:
            content = _cipher(self._passphrase, sealed.salt).decrypt(sealed.fernet.encode())
        except InvalidToken:
            problem = "does not open: the passphrase is wrong, or the file was altered"
            raise self._refusal(problem, "Check SHIFTGEAR_PASSPHRASE") from None
        return sealed.salt, msgspec.json.decode(content, type=dict[str, str])

    def _refusal(self, problem: str, fix: str) -> SecretUnavailableError:
        return SecretUnavailableError(f"{self._path} {problem}. It is unchanged. {fix}.")


@lru_cache(maxsize=2)
def _cipher(passphrase: str, salt: bytes) -> Fernet:
    # The cost is part of format 1. It is OWASP's setting for 16 MiB of memory.
    key = Scrypt(salt=salt, length=32, n=2**14, r=8, p=5).derive(os.fsencode(passphrase))
    return Fernet(base64.urlsafe_b64encode(key))
