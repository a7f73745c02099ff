# Sourced by the other scripts. `use_venv EXTRAS` makes .venv, or brings it up to date with the lock file.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
  local name
  for name in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  echo "error: Director needs Python 3.11 or later. Install it, or name one with PYTHON=/path/to/python." >&2
  return 2
}

# uv takes seconds where pip takes most of a minute. It installs wheels only, so that nobody needs a compiler.
install_with_uv() {
  local index
  # uv reads none of pip's settings, so a mirror is handed on.
  index=${UV_DEFAULT_INDEX:-${PIP_INDEX_URL:-$(run_pip config get global.index-url 2>/dev/null || true)}}
  run_pip install --quiet --constraint requirements.lock --only-binary :all: uv &&
    env ${index:+"UV_DEFAULT_INDEX=$index"} "$venv/bin/uv" pip install --quiet --native-tls \
      --python "$venv/bin/python" --constraint requirements.lock \
      --only-binary :all: --no-binary ephemera-director --editable ".[$1]"
}

# For a platform that lacks a wheel, or a network that only pip is set up for.
install_with_pip() {
  echo "Trying again with pip, which is slower" >&2
  run_pip install --quiet --constraint requirements.lock --editable ".[$1]"
}

run_pip() {
  "$venv/bin/python" -m pip --disable-pip-version-check "$@"
}

use_venv() {
  local extras=$1 stamp python
  stamp="$(cat "$root/pyproject.toml" "$root/requirements.lock" | cksum)"
  # A virtual environment holds absolute paths, so one that was moved or copied here is made again.
  local usable=
  if [ -x "$venv/bin/python" ] && grep -qsxF "$root" "$venv/made-for"; then usable=yes; fi
  if [ -n "$usable" ] && grep -qsxF "$stamp $extras" "$venv/installed"; then return; fi

  echo "Setting up .venv (once; this takes a few seconds)" >&2
  if [ -z "$usable" ]; then
    python=$(find_python) || exit 2
    if ! "$python" -m venv --clear "$venv" >&2; then
      echo "error: $python can't make a virtual environment. On Debian or Ubuntu: apt install python3-venv" >&2
      exit 2
    fi
    printf '%s\n' "$root" >"$venv/made-for"
  fi
  # From the clone, since uv splits the path of a constraints file at spaces.
  if ! (cd "$root" && { install_with_uv "$extras" || install_with_pip "$extras"; }) >&2 </dev/null; then
    echo "error: installing Director's libraries failed; the reason is above. Fix that and run this again." >&2
    exit 2
  fi
  printf '%s\n' "$stamp all" "$stamp $extras" >"$venv/installed"
}
