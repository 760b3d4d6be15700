"""A config written for real vendors, with each of them moved to the scripted provider."""

import tomlkit

WIRES = {"openai": "responses", "anthropic": "messages", "ollama": "chat"}


def on_loopback(config, provider):
    document = tomlkit.parse(config).unwrap()
    for name, wire in WIRES.items():
        document.setdefault("providers", {}).setdefault(name, {})[wire] = provider.url
    return tomlkit.dumps(document)
