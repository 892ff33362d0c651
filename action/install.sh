#!/usr/bin/env bash
# Installs the action's own copy of rlm, outside the checkout and off PATH.
set -euo pipefail

home="$RUNNER_TEMP/rlm"
python="${INPUT_PYTHON:-python3}"

if [[ "$(cat "$home/installed-from" 2>/dev/null)" != "$GITHUB_ACTION_PATH" ]]; then
  # -I keeps the project's files and PYTHONPATH from standing in for venv or pip.
  if ! "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "::error title=rlm could not start::setup-python has no Python 3.11 for this runner. Put python3, 3.11 or newer, on PATH."
    exit 2
  fi
  "$python" -I -m venv "$home/env"
  # Most of what is installed is never imported here, so compiling it would be wasted.
  "$home/env/bin/python" -I -m pip install --quiet --no-compile --disable-pip-version-check "$GITHUB_ACTION_PATH"
  echo "$GITHUB_ACTION_PATH" >"$home/installed-from"
fi

mkdir -p "$home/store/cache"
variant="$(printf %s "$INPUT_VARIANT" | cksum)"
echo "cache-prefix=rlm-$RUNNER_OS-$RUNNER_ARCH-${variant%% *}-" >>"$GITHUB_OUTPUT"
