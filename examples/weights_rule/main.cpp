// A C++ rule that computes new weights, in a program that is otherwise all of `nom`.
//
// Two products of one input, added up, become one product: x w + x v = x (w + v). That is how a
// fine-tuned adapter is merged into its base weights.
#include <algorithm>

#include "nomnigraph/Cli/Main.h"
#include "nomnigraph/Transformations/Patterns.h"

namespace {

using namespace nom;
using namespace nom::repr;
using namespace nom::rules;

TensorData sumOf(const TensorData& first, const TensorData& second) {
  // Weights are views into the model's file: read-only, and perhaps unaligned.
  const TensorData a = first.aligned(), b = second.aligned();
  TensorData sum = TensorData::allocate(DType::Float32, a.shape());
  std::ranges::transform(a.values<float>(), b.values<float>(), sum.mutableValues<float>().begin(),
                         std::plus());
  return sum;
}

Rule mergeWeights() {
  const Pattern x = var("x"), w = var("w"), v = var("v");
  const Op MatMul("MatMul");
  return Rule("merge_weights", MatMul(x, w) + MatMul(x, v))
      .approx()
      .when(
          [=](const Match& m) {
            const TensorData *a = nn::getConstant(m[w]), *b = nn::getConstant(m[v]);
            return a && b && a->dtype() == DType::Float32 && a->shape() == b->shape();
          },
          "w and v are float32 weights of one shape")
      .to([=](const Match& m, Builder& b) {
        const Val merged = b.constant(sumOf(*nn::getConstant(m[w]), *nn::getConstant(m[v])));
        return std::vector<NodeRef>{b.op("MatMul", {m[x], merged})};
      });
}

}  // namespace

int main(int argc, char** argv) {
  cli::Extensions extensions;
  extensions.rules.add(mergeWeights());
  return cli::main(argc, argv, extensions);
}
