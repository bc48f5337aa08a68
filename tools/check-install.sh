#!/usr/bin/env bash
# Installs the last commit in both ways, and tries the binaries once their sources are gone.
# Arguments go to `cargo install`; `--debug` makes it quicker.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}
export XDG_STATE_HOME=$scratch/state XDG_CONFIG_HOME=$scratch/config

git clone --quiet "$checkout" "$scratch/clone"
cargo install --locked --root "$scratch/from-git" --git "file://$scratch/clone" "$@"
(cd "$scratch/clone" && cargo package --locked --no-verify --quiet)
tar -xf "$(ls -t "$CARGO_TARGET_DIR"/package/wys-*.crate | head -1)" -C "$scratch"
cargo install --locked --root "$scratch/from-package" --path "$scratch"/wys-* "$@"
cp -r "$scratch/clone/sample-traces/fill" "$scratch"
rm -rf "$scratch/clone" "$scratch"/wys-*
cd "$scratch"

for root in from-git from-package; do
    bin=$scratch/$root/bin
    "$bin/wys" run fill | grep "matches the recording"
    "$bin/wys" man "$root/man" && test -s "$root/man/wys-tui.1"
    for theme in dark light high-contrast mono; do
        # `script` gives it a terminal.
        printf q | script -qec "stty cols 120 rows 40; '$bin/wys-tui' --demo --theme $theme" screen >/dev/null
        grep -q find_max screen
    done
    # The program finds the recorder's library, and its own status comes back.
    status=0
    "$bin/wys" record --backend gpu -o trace -- sh -c 'grep -q ELF "$CUDA_INJECTION64_PATH" && exit 7' || status=$?
    test $status = 7
    status=0
    "$bin/wys" record --backend cpu -o trace -- sh -c 'grep -q ELF "${LD_PRELOAD%%:*}" && exit 7' || status=$?
    test $status = 7
    echo "$root works"
done
