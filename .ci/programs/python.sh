# The newest Python, on which the wheel is tried too.
NEWEST_PYTHON="$PROGRAMS/python3.15/bin/python"

if [ ! -x "$NEWEST_PYTHON" ]; then
    micromamba create -q -y -p "$PROGRAMS/python3.15" -c conda-forge python=3.15
fi
