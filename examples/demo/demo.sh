#!/usr/bin/env bash
# The tour behind `./dev demo`: rewrite a network with one rule, draw it, and run it fused.
# Usage: demo.sh BUILD_FOLDER OUTPUT_FOLDER
set -euo pipefail
here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
PATH=$build/cli:$PATH
mkdir -p "$2"
cd "$2"

title() { printf '\n== %s\n' "$1"; }
show() {
  printf '\n$ %s\n' "$*"
  "$@"
}
best_ms() { nom bench "$@" --json | sed -n 's/^ *"min_ms": \([0-9.e+-]*\).*/\1/p'; }

"$build/examples/make_models"
cp "$here/swish.rules" .

title "A rule changes a transformer block"
show cat swish.rules
show nom opt transformer.onnx --rules swish.rules -o swish.onnx

title "Pictures: what changed, and the kernels of an LSTM cell"
show nom dot transformer.onnx --diff swish.onnx -o swish.svg
show nom dot lstm_cell.onnx --fused -o lstm_cell.svg

title "The result runs, with each group in brackets as one SIMD kernel"
show nom bench swish.onnx

title "Fused beside unfused: the best run of each"
printf '\n%-16s %12s %12s\n' model "unfused ms" "fused ms"
for model in swish.onnx lstm_cell.onnx; do
  unfused=$(best_ms "$model" --no-fuse)
  fused=$(best_ms "$model")
  LC_ALL=C printf '%-16s %12.3f %12.3f\n' "$model" "$unfused" "$fused"
done

printf '\nOpen %s/swish.svg and lstm_cell.svg. The program is %s/cli/nom.\n' "$2" "$1"
