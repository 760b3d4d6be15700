"""Keyring backends that misbehave as real ones do."""

import json
import os
import time
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked


class Capped(KeyringBackend):
    """Like Windows', in a file outside the home. It notes each entry that is read."""

    priority = 1

    def __init__(self):
        self.path = Path(os.environ["TEST_KEYRING_FILE"])

    def entries(self):
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def get_password(self, service, username):
        with self.path.with_suffix(".reads").open("a") as reads:
            print(service, file=reads)
        return self.entries().get(service)

    def set_password(self, service, username, password):
        if len(password) > 1280 or os.environ.get("TEST_KEYRING_FULL"):
            raise OSError(1783, f"The stub received bad data: {password}")
        self.path.write_text(json.dumps(self.entries() | {service: password}))

    def delete_password(self, service, username):
        self.path.write_text(json.dumps({k: v for k, v in self.entries().items() if k != service}))


class Locked(Capped):
    def get_password(self, service, username):
        raise KeyringLocked


class Hanging(Capped):
    def get_password(self, service, username):
        time.sleep(600)
