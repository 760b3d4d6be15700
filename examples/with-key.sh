#!/bin/sh
# Posts a request with curl on a healthy key, and moves to the next key after a 429:
#   with-key.sh https://api.openai.com/v1/embeddings request.json
set -eu

reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

for _ in 1 2 3; do
    # The header goes in on stdin, so that the key is in no process's arguments.
    status=$(shiftgear exec openai -- sh -c '
        printf "Authorization: Bearer %s\n" "$OPENAI_API_KEY" |
            curl -sS -H @- -H "Content-Type: application/json" --data-binary "@$2" \
                -o "$3" -w "%{http_code}" "$1"' sh "$1" "$2" "$reply")
    [ "$status" = 429 ] || break
    shiftgear cooldowns report openai --status 429 --body "$reply" >&2
done
cat "$reply"
[ "$status" = 200 ]
