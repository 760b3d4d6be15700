#!/bin/sh
# Summarises files for at most $2, into summaries-DATE.jsonl:  nightly-batch.sh notes/*.md
# If it is killed or a row fails, run it again: only what has no answer is asked.
set -eu

python3 -c '
import json, pathlib, sys
for name in sys.argv[1:]:
    print(json.dumps({"id": name, "prompt": pathlib.Path(name).read_text("utf-8")}))
' "$@" >rows.jsonl

shiftgear ask --batch rows.jsonl --output "summaries-$(date +%F).jsonl" \
    --max-cost 2 --tag nightly "Summarise this in three sentences."
