#!/bin/sh
# Gives a coding agent a healthy key from your pool. In Claude Code's settings.json:
#   {"apiKeyHelper": "/path/to/key-helper.sh"}
# To have its turns routed and failed over as well, use `shiftgear run claude` instead.
exec shiftgear token --quiet "${1:-anthropic}"
