# Source this from the project's root to install the real programs that `pytest -m real` runs,
# and to tell the tests where they are. Needs Debian (as root) and micromamba.
PROGRAMS="${XDG_CACHE_HOME:-$HOME/.cache}/shiftgear-ci"
mkdir -p "$PROGRAMS"

debian_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

for installer in .ci/programs/*.sh; do
    . "$installer"
done
