# shellcheck shell=bash
# Sourced by the other scripts. Each function installs only what is missing, and says so first.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

on_macos() { [ "$(uname)" = Darwin ]; }

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  else
    command -v sudo >/dev/null || fail "That needs root, and there is no sudo. Have it installed, and run this again."
    sudo "$@"
  fi
}

install_packages() {
  say "Installing with the system's package manager: $*"
  if on_macos; then
    command -v brew >/dev/null || fail "Install Homebrew, or these by other means, and run this again: $*"
    brew install "$@"
  elif command -v apt-get >/dev/null; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
  elif command -v dnf >/dev/null; then
    as_root dnf install -y "$@"
  elif command -v pacman >/dev/null; then
    as_root pacman -S --needed --noconfirm "$@"
  elif command -v zypper >/dev/null; then
    as_root zypper --non-interactive install "$@"
  else
    fail "No known package manager. Install these and run this again: $*"
  fi
}

# Each argument is PROGRAM=PACKAGE.
need_programs() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%=*}" >/dev/null || missing+=("${pair#*=}")
  done
  [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

need_node_packages() {
  node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b >= 2020 ? 0 : 1)' ||
    fail "Cordon needs Node.js 20.20 or later on PATH."
  if ! cmp -s package-lock.json node_modules/.installed-lock; then
    say "Installing Node packages into node_modules"
    npm ci --ignore-scripts --no-audit --no-fund
    cp package-lock.json node_modules/.installed-lock
  fi
}

need_sandbox() {
  if on_macos; then
    # sandbox-exec and perl are part of the system. Its own python3 is only an offer to install one.
    [ "$(command -v python3)" != /usr/bin/python3 ] || xcode-select -p >/dev/null 2>&1 || install_packages python
  else
    [ "$(uname)" = Linux ] || fail "Cordon's sandbox needs Linux or macOS. On Windows, use WSL2."
    need_programs bwrap=bubblewrap perl=perl python3=python3
  fi
}

# Only the programs are needed: test/support starts a server of its own in a temporary folder.
need_postgres() {
  if command -v postgres >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null; then return; fi
  if on_macos; then
    brew list postgresql@17 >/dev/null 2>&1 || {
      say "Installing with Homebrew: postgresql@17"
      brew install postgresql@17
    }
    PATH="$PATH:$(brew --prefix postgresql@17)/bin"
  elif command -v apt-get >/dev/null; then
    # Debian's package would otherwise create a server, and start it at every boot.
    install_packages postgresql-common
    as_root mkdir -p /etc/postgresql-common/createcluster.d
    echo 'create_main_cluster = false' | as_root tee /etc/postgresql-common/createcluster.d/cordon.conf >/dev/null
    install_packages postgresql
    as_root rm /etc/postgresql-common/createcluster.d/cordon.conf
  elif command -v pacman >/dev/null; then
    install_packages postgresql
  else
    install_packages postgresql-server
  fi
}

# The tests start a PgBouncer of their own, so the service that Debian's package starts is turned off again.
need_pgbouncer() {
  if command -v pgbouncer >/dev/null || [ -x /usr/sbin/pgbouncer ]; then return; fi
  install_packages pgbouncer
  if [ -d /run/systemd/system ]; then as_root systemctl disable --now pgbouncer; fi
}

# On a Mac, puts Chrome on PATH as chromium, which is what the console's tests drive.
need_chrome() {
  local chrome="/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
  [ -x "$chrome" ] || install_packages --cask google-chrome
  mkdir -p .cache/bin
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$chrome" >.cache/bin/chromium
  chmod +x .cache/bin/chromium
  PATH="$PWD/.cache/bin:$PATH"
}

# A Mac's own openssl is LibreSSL, which spells out an EC key's curve where a certificate must name it.
need_openssl() {
  case $(openssl version) in OpenSSL*) return ;; esac
  brew list openssl@3 >/dev/null 2>&1 || install_packages openssl@3
  PATH="$(brew --prefix openssl@3)/bin:$PATH"
}

# Puts an environment with the packages of requirements file $1 first on PATH.
need_python_packages() {
  local environment="$PWD/.cache/python" python=python3
  if on_macos; then
    # Xcode's Python is too old for the type checker.
    if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      install_packages python
      python="$(brew --prefix)/bin/python3"
    fi
  elif [ -x /usr/bin/python3 ]; then
    # The system's own Python is one that every user can run.
    python=/usr/bin/python3
  fi
  if ! cmp -s "$1" "$environment/installed.txt"; then
    "$python" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    say "Installing Python packages into .cache/python"
    "$python" -m venv --clear "$environment"
    "$environment/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: -r "$1"
    cp "$1" "$environment/installed.txt"
  fi
  PATH="$environment/bin:$PATH"
}

# Installs the agent programs that file $1 pins into .cache/agents, with the newer Node.js that two of them need.
need_agents() {
  local folder="$PWD/.cache/agents"
  cmp -s "$1" "$folder/installed.txt" && [ -x "$folder/node/bin/node" ] && return
  say "Installing agent programs into .cache/agents"
  rm -rf "$folder"
  mkdir -p "$folder"
  if node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b >= 2416 ? 0 : 1)'; then
    mkdir -p "$folder/node/bin"
    ln -s "$(node -p process.execPath)" "$folder/node/bin/node"
  else
    command -v micromamba >/dev/null ||
      fail "OpenClaw needs Node.js 24.16 or later. Put that on PATH, or micromamba to install it, and run this again."
    micromamba create --quiet --yes --prefix "$folder/node" --channel conda-forge nodejs=24.16
  fi
  xargs npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel error <"$1"
  cp "$1" "$folder/installed.txt"
}
