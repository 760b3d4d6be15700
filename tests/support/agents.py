"""The real coding agents, kept quiet and in a throwaway home."""

import json
import os
from pathlib import Path

import pytest

QUIET = """CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_ERROR_REPORTING
DISABLE_AUTOUPDATER CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL PI_OFFLINE"""
CODEX_QUIET = """
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
[features]
plugins = false
remote_plugin = false
apps = false
daemon_updates = false
daemon_auto_start = false
"""
CODEX_EXEC = ["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access"]


@pytest.fixture
def own_files(provider, monkeypatch):
    """Each agent's own settings, which point past the gateway, straight at the provider."""
    monkeypatch.setenv("PATH", os.environ["TEST_AGENTS_PATH"], prepend=os.pathsep)
    for name in QUIET.split():
        monkeypatch.setenv(name, "1")
    direct = {"ANTHROPIC_BASE_URL": provider.url[:-3], "ANTHROPIC_AUTH_TOKEN": "direct"}
    codex = f'model_providers.own = {{ name = "own", base_url = "{provider.url}" }}'
    files = {
        Path.home() / ".claude/settings.json": json.dumps({"env": direct}),
        Path.home() / ".codex/config.toml": f'model_provider = "own"\n{codex}{CODEX_QUIET}',
        Path.home() / ".pi/agent/models.json": '{"providers": {}}',
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True)
        path.write_text(text)
    return files


def reading(agent, path):
    """The agent's own tool call that reads a file."""
    return {
        "claude": ("Read", {"file_path": str(path)}),
        "codex": ("exec_command", {"cmd": f"cat {path}"}),
        "pi": ("read", {"path": str(path)}),
    }[agent]


def running(agent, command):
    """The agent's own tool call that runs a shell command."""
    name, key = {
        "claude": ("Bash", "command"),
        "codex": ("exec_command", "cmd"),
        "pi": ("bash", "command"),
    }[agent]
    return name, {key: command}
