#!/usr/bin/env bash
# Installs the action's own copy of rlm, outside the checkout and off PATH.
set -euo pipefail

home="$RUNNER_TEMP/rlm"

# In a container, the Python that setup-python downloaded may not find its own library, so each candidate is tried.
make_environment() {
  local python is_supported='import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))'
  for python in ${INPUT_PYTHON:+"$INPUT_PYTHON"} python3 python3.{14,13,12,11}; do
    # -I keeps the project's files and PYTHONPATH from standing in for venv or pip.
    if "$python" -I -c "$is_supported" 2>/dev/null; then
      "$python" -I -m venv "$home/env" && return 0
      # Left in place, its links would lead the next candidate's environment to this Python.
      rm -rf "$home/env"
    fi
  done
  return 1
}

if [[ "$(cat "$home/installed-from" 2>/dev/null)" != "$GITHUB_ACTION_PATH" ]]; then
  if ! make_environment; then
    echo "::error title=rlm could not start::setup-python has no Python that runs here. Put python3, from 3.11 to 3.14 and with its venv module, on PATH."
    exit 2
  fi
  # Most of what is installed is never imported here, so compiling it would be wasted.
  "$home/env/bin/python" -I -m pip install --quiet --no-compile --disable-pip-version-check "$GITHUB_ACTION_PATH"
  echo "$GITHUB_ACTION_PATH" >"$home/installed-from"
fi

mkdir -p "$home/store/cache"
variant="$(printf %s "$INPUT_VARIANT" | cksum)"
echo "cache-prefix=rlm-$RUNNER_OS-$RUNNER_ARCH-${variant%% *}-" >>"$GITHUB_OUTPUT"
