# The coding agents that `run` starts: pi, Codex and Claude Code, and the Node.js that they need.
export TEST_AGENTS_PATH="$PROGRAMS/agents/node_modules/.bin:$PROGRAMS/node/bin"
agents="@earendil-works/pi-coding-agent@1.11.0 @openai/codex@0.177.4 @anthropic-ai/claude-code@2.1.358"

if [ ! -x "$PROGRAMS/node/bin/node" ]; then
    micromamba create -q -y -p "$PROGRAMS/node" -c conda-forge nodejs=22
fi
if [ "$(cat "$PROGRAMS/agents/installed" 2>/dev/null)" != "$agents" ]; then
    PATH="$TEST_AGENTS_PATH:$PATH" npm install --prefix "$PROGRAMS/agents" \
        --ignore-scripts --no-audit --no-fund --loglevel=error $agents
    "$PROGRAMS/node/bin/node" "$PROGRAMS/agents/node_modules/@anthropic-ai/claude-code/install.cjs"
    echo "$agents" >"$PROGRAMS/agents/installed"
fi
