"""Telling what a person typed from what Claude Code, Codex and pi write in the user's name."""

import re
from collections.abc import Sequence

_CLAUDE_CODE_TAGS = (
    "system-reminder|local-command-(?:caveat|stdout|stderr)|command-(?:name|message|args|contents)"
    "|bash-(?:input|stdout|stderr)|task-notification|user-prompt-submit-hook|ide_opened_file"
    "|ide_selection|ide_diagnostics|tools-used-before-summary|total_tokens"
    "|available-deferred-tools"
)
_CODEX_TAGS = (
    "environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification"
    "|recommended_plugins|skill"
)
# A wrapper begins a line or follows another, so a tag that a sentence mentions is kept.
_OPENING = re.compile(
    rf"(?:^|(?<=>))[ \t]*+<(?:({_CLAUDE_CODE_TAGS}|{_CODEX_TAGS})>|(file|skill) name=\")",
    re.MULTILINE,
)
INTERRUPTION = "[Request interrupted by user"
_MARKER = re.compile(
    r"\A(?:\[Request interrupted by user[a-z ]*\]|\[Image: [^\]\n]*\]|</?image(?: [^>\n]*)?>)"
)

# How the blocks begin that hold nothing of the person's.
_NOTICES = (
    "This session is being continued",
    "Caveat: The messages below were generated",
    "Base directory for this skill:",
    "Stop hook feedback:",
    "# AGENTS.md instructions",
    "Another language model started",
    "The conversation history before this point was compacted",
    "The following is a summary of a branch that this conversation came back from",
    "Attached image(s) from tool result:",
)
_SHELL_RUN = re.compile(r"Ran `.*?`(?:\n```|\n\(no output\)|\Z)", re.DOTALL)

# How the agents' own requests begin: for a title, a summary or a suggestion.
_CHORES = (
    "CRITICAL: Respond with TEXT ONLY",
    "Your task is to create a detailed summary of the conversation so far",
    "[SUGGESTION MODE:",
    "<session>",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    "Generate a concise, single-line task title",
    "<conversation>",
)


def typed_text(blocks: Sequence[str]) -> str | None:
    """What a person typed among the text blocks of one user message, if anything."""
    kept = [_unwrapped(block) for block in blocks]
    if any(map(_is_chore, kept)):
        return None
    return "\n\n".join(text for text in kept if text and not _is_notice(text)) or None


def is_chore(blocks: Sequence[str]) -> bool:
    """Whether the message is a request of the agent's own, such as for a title or a summary."""
    return any(_is_chore(_unwrapped(block)) for block in blocks)


def _is_chore(text: str) -> bool:
    if text.startswith("# Conversation\n"):
        return "\n\n# Instructions\n" in text
    return text.startswith(_CHORES)


def _is_notice(text: str) -> bool:
    return text.startswith(_NOTICES) or bool(_SHELL_RUN.match(text))


def _unwrapped(block: str) -> str:
    pieces, kept_from, position = [], 0, 0
    unclosed = set()  # looking for each missing end once keeps the time linear
    while opening := _OPENING.search(block, position):
        closing = f"</{opening[1] or opening[2]}>"
        end = -1 if closing in unclosed else block.find(closing, opening.end())
        if end < 0:
            unclosed.add(closing)
            position = opening.end()
        else:
            pieces.append(block[kept_from : opening.start()])
            kept_from = position = end + len(closing)
    return _MARKER.sub("", "".join([*pieces, block[kept_from:]]).strip()).strip()
