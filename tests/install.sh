#!/usr/bin/env bash
# Installs the last commit as users would, from a wheel and with `cargo install --git`. Then it
# deletes the clone, and uses each command elsewhere, with an empty cache and no Rust on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet . "$work/clone"
mkdir "$work/some folder"
cp -r tests/tools tests/workloads/{common.h,sgemm_tiled.*} "$work/some folder"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}

python3 -m venv "$work/builder"
"$work/builder/bin/pip" install --quiet --disable-pip-version-check maturin==1.16.0
cd "$work/clone"
"$work/builder/bin/maturin" build --release --out "$work/wheels" \
  --compatibility "manylinux_$(getconf GNU_LIBC_VERSION | sed 's/glibc //; y/./_/')"
cd "$work/some folder"
cargo install --locked --git "file://$work/clone" --root "$work/cargo" warplift
rm -rf "$work/clone" "$work/target"

python3 -m venv "$work/wheel"
PATH=$work/wheel/bin:/usr/bin:/bin
pip install --quiet --disable-pip-version-check --no-index "$work"/wheels/*.whl
export XDG_DATA_HOME="$work/my data"

for kind in wheel cargo; do
  printf '\n== %s\n' "$kind"
  export PATH=$work/$kind/bin:$work/builder/bin:/usr/bin:/bin XDG_CACHE_HOME=$work/$kind/cache
  warplift demo >/dev/null
  warplift toolkit install >/dev/null
  # Each compares the program's output with an H100's.
  for with in '' "warplift run --stats '$PWD/$kind.json' --" 'warplift check --'; do
    warplift run -- python3 tools/transcripts.py . --with "$with"
  done
  grep -q '"cycles":[1-9]' "$kind.json"
done
cmp wheel.json cargo.json

# maturin checks the tag against the command, and cannot see the libraries inside it.
tag=$(basename "$work"/wheels/*.whl | sed -E 's/.*manylinux_([0-9]+)_([0-9]+).*/\1.\2/')
needed=$(objdump -p "$work"/wheel/cache/warplift/shim-*/libcuda.so.1 |
  sed -n 's/.* GLIBC_\([0-9]\)/\1/p' | sort -V | tail -n 1)
echo "the wheel is tagged for glibc $tag, and its shim needs $needed"
printf '%s\n' "$needed" "$tag" | sort --check -V
