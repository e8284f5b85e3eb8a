#!/usr/bin/env bash
# What the HTML report shows, in headless Chromium. As root on Debian, it installs that if need be.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v chromium >/dev/null; then
  if [ "$(id -u)" != 0 ]; then
    echo "The report's tests need chromium on PATH. On Debian: sudo apt-get install chromium" >&2
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi

# Builds the command as `cargo test` does, so that nothing is built twice.
cargo test --locked --workspace --test end_to_end --no-run
target=$(realpath "${CARGO_TARGET_DIR:-target}")
export PATH=$target/debug:$PATH XDG_CACHE_HOME=$target/tmp/cache XDG_DATA_HOME=$target/tmp/data
warplift toolkit install >/dev/null
python3 -B -m unittest discover --start-directory tests/report "$@"
