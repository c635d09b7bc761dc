#!/usr/bin/env bash
# Trains a small network by gradient descent, with nothing but nom, which must be on the PATH.
# Usage: train.sh OUTPUT_FOLDER [STEPS]. The weights end up in OUTPUT_FOLDER/weights.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir -p "$1"
cd "$1"
steps=${2:-40}

nom grad "$here/network.ir" -o step.onnx --of loss --weights --feed-weights
nom run "$here/data.ir" --out-dir data >/dev/null
data=(--input x=data/output_0.pb --input target=data/output_1.pb --input loss_grad=data/output_2.pb)

# The first step takes the weights that the network came with.
weights=()
report() {
  nom run step.onnx "${data[@]}" "${weights[@]}" | sed -n "s/^loss:.* max /step $1: loss /p"
}

for ((step = 0; step < steps; ++step)); do
  ((step % 10 != 0)) || report "$step"
  nom run step.onnx "${data[@]}" "${weights[@]}" --out-dir results >/dev/null
  # --data reads input_K.pb.
  for file in results/output_*.pb; do mv "$file" "${file/output/input}"; done
  nom run "$here/descend.ir" --data results --out-dir weights >/dev/null
  weights=(--input w1=weights/output_0.pb --input b1=weights/output_1.pb
    --input w2=weights/output_2.pb --input b2=weights/output_3.pb)
done
report "$steps"
