# llama-server, and a model small enough to run anywhere.
export TEST_LLAMA_SERVER="$PROGRAMS/llama/bin/llama-server"
export TEST_LLAMA_MODEL="$PROGRAMS/smol.gguf"

if [ ! -x "$TEST_LLAMA_SERVER" ]; then
    micromamba create -q -y -p "$PROGRAMS/llama" -c conda-forge 'llama.cpp=9222=cpu*'
fi
if [ ! -f "$TEST_LLAMA_MODEL" ]; then
    python3 -m venv "$PROGRAMS/convert"
    "$PROGRAMS/convert/bin/pip" install -q huggingface_hub gguf==0.19.0 numpy
    "$PROGRAMS/convert/bin/python" - "$PROGRAMS/smol" <<'END'
import sys
from huggingface_hub import hf_hub_download
for name in "config.json model.safetensors tokenizer.json tokenizer_config.json".split():
    hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name, local_dir=sys.argv[1])
END
    "$PROGRAMS/convert/bin/python" .ci/programs/smol2gguf.py "$PROGRAMS/smol" "$TEST_LLAMA_MODEL.part"
    mv "$TEST_LLAMA_MODEL.part" "$TEST_LLAMA_MODEL"
fi
