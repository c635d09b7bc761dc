#include "Models.h"

#include <cmath>
#include <random>
#include <string>
#include <vector>

namespace demo {
namespace {

using namespace nom;
using namespace nom::repr;

Val weight(Builder& b, const std::string& name, const Shape& shape, float mean = 0) {
  std::mt19937_64 random(hashName(name));
  std::normal_distribution<float> draw(mean, 1 / std::sqrt(static_cast<float>(shape.front())));
  std::vector<float> values(static_cast<std::size_t>(elementCount(shape)));
  for (float& value : values) value = draw(random);
  return b.constant(TensorData::of(shape, values), name);
}

Val linear(Val x, const std::string& name, std::int64_t from, std::int64_t to) {
  return x.builder().op("MatMul", {x, weight(x.builder(), name, {from, to})});
}

Val layerNorm(Val x, const std::string& name, std::int64_t width) {
  Builder& b = x.builder();
  return b.op("LayerNormalization", {x, weight(b, name, {width}, 1)});
}

Val attention(Val x, std::int64_t width, std::int64_t heads) {
  Builder& b = x.builder();
  const std::int64_t headSize = width / heads;
  const auto byHead = [&](const std::string& name, const Ints& perm) {
    const Val split =
        b.op("Reshape", {linear(x, name, width, width), b.ints({-1, heads, headSize})});
    return b.op("Transpose", {split}, {{"perm", perm}});
  };
  const Val scores = b.op("MatMul", {byHead("query", {1, 0, 2}), byHead("key", {1, 2, 0})});
  const Val shares = b.op("Softmax", {scores / std::sqrt(static_cast<double>(headSize))});
  const Val mixed = b.op("MatMul", {shares, byHead("value", {1, 0, 2})});
  const Val byToken = b.op("Transpose", {mixed}, {{"perm", Ints{1, 0, 2}}});
  return linear(b.op("Reshape", {byToken, b.ints({-1, width})}), "out", width, width);
}

}  // namespace

NNModule lstmCell(const Dim& batch, std::int64_t inputSize, std::int64_t hiddenSize) {
  NNModule module;
  Builder b(module);
  const Val x = b.input("x", {DType::Float32, {batch, inputSize}});
  const Val hx = b.input("hx", {DType::Float32, {batch, hiddenSize}});
  const Val cx = b.input("cx", {DType::Float32, {batch, hiddenSize}});
  const Val fromInput = linear(x, "w_ih", inputSize, 4 * hiddenSize);
  const std::vector<NodeRef> gates{fromInput + linear(hx, "w_hh", hiddenSize, 4 * hiddenSize)};
  const std::vector<NodeRef> parts = b.ops(4, operatorNamed("Split"), gates, {{"axis", 1}});
  const Val in = b.op("Sigmoid", {parts[0]}), forget = b.op("Sigmoid", {parts[1]});
  const Val candidate = b.op("Tanh", {parts[2]}), out = b.op("Sigmoid", {parts[3]});
  const Val kept = forget * cx;
  const Val cy = kept + in * candidate;
  b.output(out * b.op("Tanh", {cy}), "hy");
  b.output(cy, "cy");
  return module;
}

NNModule transformerBlock(const Dim& tokens, std::int64_t width, std::int64_t heads) {
  NNModule module;
  Builder b(module);
  const Val x = b.input("x", {DType::Float32, {tokens, width}});
  const Val attended = x + attention(layerNorm(x, "norm1", width), width, heads);
  const Val normal = layerNorm(attended, "norm2", width);
  const Val gate = linear(normal, "gate", width, 4 * width);
  const Val opening = gate * b.op("Sigmoid", {gate});
  const Val hidden = opening * linear(normal, "up", width, 4 * width);
  b.output(attended + linear(hidden, "down", 4 * width, width), "y");
  return module;
}

NNModule normedLayer(NormSpelling spelling) {
  constexpr std::int64_t kWidth = 64;
  const DType dtype = spelling == NormSpelling::Gemma ? DType::Float16 : DType::Float32;
  NNModule module;
  Builder b(module);
  const Val x = cast(b.input("x", {dtype, {Dim::named("tokens"), kWidth}}), DType::Float32);
  const Val w = weight(b, "norm", {kWidth}, spelling == NormSpelling::Gemma ? 0 : 1),
            last = b.ints({-1});
  const auto normed = [&] {
    if (spelling == NormSpelling::Llama)
      return w * (x * (1 / make("Sqrt",
                                make("ReduceMean", make("Pow", x, {x.number(2)}), {last}) + 1e-5)));
    if (spelling == NormSpelling::Gemma)
      return x * make("Pow", make("ReduceMean", x * x, {last}) + 1e-6, {x.number(-0.5)}) * (1 + w);
    return x * 8 / make("Sqrt", make("ReduceSumSquare", x, {last}) + 64e-5) * w;
  };
  b.output(make("Tanh", cast(normed(), dtype)), "y");
  return module;
}

}  // namespace demo
