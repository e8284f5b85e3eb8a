#!/usr/bin/env bash
# Every check that CI makes: formatting, lints, types and tests. It needs Rust, gcc, g++, make and
# Python 3.11 or later with pip and venv, and fetches the rest into the target folder. It also
# needs Chromium, which it installs if it is root on Debian.
set -euo pipefail
cd "$(dirname "$0")/.."

step() {
  printf '\n== %s\n' "$*"
  "$@"
}

lint=${CARGO_TARGET_DIR:-target}/lint
[ -x "$lint/bin/pip" ] || python3 -m venv "$lint"
"$lint/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0

step cargo fmt --all --check
step "$lint/bin/ruff" format --check
step "$lint/bin/ruff" check
# One folder at a time: each is a program with modules of its own.
for folder in crates/cli/src/clients tests/isa tests/report/picture.py tests/tools benches; do
  step "$lint/bin/mypy" --strict --cache-dir "$lint/mypy" "$folder"
done
step cargo clippy --locked --workspace --all-targets -- --deny warnings
step cargo fmt --manifest-path fuzz/Cargo.toml --check
# Nothing is linked, so libFuzzer itself need not be built.
step cargo clippy --manifest-path fuzz/Cargo.toml --no-default-features -- --deny warnings
step cargo test --locked --workspace --no-fail-fast
step tests/report.sh
