# Shared by `start` and `test`. Source it from the top of the checkout.

VENV="$PWD/.venv"

say() { printf '%s\n' "$*" >&2; }

# Install system packages. It asks first when it needs sudo, except in CI.
install_packages() {
  local install
  if command -v apt-get >/dev/null; then
    install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $*"
  elif command -v dnf >/dev/null; then
    install="dnf install -y -q $*"
  elif command -v pacman >/dev/null; then
    install="pacman -S --needed --noconfirm $*"
  else
    say "Install these with your system's package manager: $*"
    return 1
  fi
  if [ "$(id -u)" = 0 ]; then
    say "Installing: $*"
    sh -c "$install" >&2
    return
  fi
  if [ -z "${CI:-}" ]; then
    local answer=""
    [ ! -t 0 ] || read -r -p "Install $* with sudo? [y/N] " answer
    if [[ "$answer" != [yY]* ]]; then
      say "Not installed. To do it yourself: sudo sh -c '$install'"
      return 1
    fi
  fi
  sudo sh -c "$install" >&2
}

find_python() {
  local name
  for name in "${PYTHON:-python3}" python3.13 python3.12 python3.11; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  say "Escapement needs Python 3.11 or later. Install it, or name it in PYTHON."
  return 1
}

# Make the virtual environment, and install a requirements file unless it already is. Other arguments are for pip.
prepare_python() {
  local python stamp
  if ! "$VENV/bin/python" -m pip --version >/dev/null 2>&1; then
    python=$(find_python)
    "$python" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    say "Making a virtual environment in .venv"
    "$python" -m venv --clear "$VENV"
  fi
  stamp=$(pwd; cat requirements.txt "$1" pyproject.toml | cksum)
  if [ "$(cat "$VENV/$1.installed" 2>/dev/null)" != "$stamp" ]; then
    say "Installing $1"
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check -r "$@" --editable . >&2
    echo "$stamp" >"$VENV/$1.installed"
  fi
}
