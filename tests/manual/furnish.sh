# furnish.sh BUILD: fills the current folder with the files that the manual's commands name.
here=$(dirname "$0")
root=$here/../..

make_models
cp "$root"/examples/targets/*.rules "$root/examples/demo/swish.rules" "$here/files/f.ir" .
nom opt transformer.onnx --rules swish.rules --passes rules -o swish.onnx
for model in model bert scaled; do
  nom opt "$here/files/$model.ir" --passes none -o "$model.onnx"
done

# As much of a checkout as they name, with nothing through which a command could change the real one.
mkdir -p docs build/tools
cp "$root/docs/operators.md" docs
ln -s "$1/tools/operators_page" build/tools
