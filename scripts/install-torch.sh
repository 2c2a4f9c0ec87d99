#!/bin/sh
# Installs torch for the Python given, without the 3 GB of CUDA on a machine that has no GPU to use it.
set -eu
python=$1
torch=torch==2.16.0

if "$python" -m pip show --quiet torch 2>/dev/null; then
    exit 0
fi
# Whoever configured an index for pip has chosen where torch comes from.
if [ "$(uname)" != Linux ] || nvidia-smi >/dev/null 2>&1 ||
    "$python" -m pip config list | grep -E 'index-url|find-links' >/dev/null; then
    exec "$python" -m pip install --quiet "$torch"
fi
exec "$python" -m pip install --quiet "$torch" --index-url https://download.pytorch.org/whl/cpu
