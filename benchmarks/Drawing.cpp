// Dot text for models of 10,000 to 1,000,000 operators: CPU time for each operator, which stays
// the same if drawing is linear. Each layer has a scope, a residual and a use of one shared mask.
#include <fmt/core.h>

#include <ctime>

#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Representations/Builder.h"

namespace {

using namespace nom;
using namespace nom::repr;

/// The layer in the middle has `middle` for its activation.
NNModule layers(int operators, const char* middle) {
  NNModule module;
  Builder b(module);
  const Type type(DType::Float32, {Dim::named("batch"), 4});
  Val x = b.input("x", type);
  const Val mask = b.input("mask", type);
  for (int layer = 0; layer < operators / 4; ++layer)
    x = x + b.op(layer == operators / 8 ? middle : "Tanh", {x * 0.5 + mask});
  b.output(x);
  for (int index = 0; const NodeRef op : module.opsInOrder()) {
    nn::get<NeuralNetOperator>(op)->setLabel(fmt::format("/layer.{}/op_{}", index / 4, index));
    nn::get<Tensor>(nn::getOutput(op))->setName(fmt::format("value_{}", index++));
  }
  return module;
}

double microseconds(int operators, const auto& draw) {
  const std::clock_t start = std::clock();
  draw();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC * 1e6 / operators;
}

}  // namespace

int main() {
  fmt::print("{:>10} {:>10} {:>10} {:>10}   µs an operator\n", "operators", "whole", "collapsed",
             "diff");
  for (const int operators : {10'000, 100'000, 1'000'000}) {
    const NNModule module = layers(operators, "Tanh"), other = layers(operators, "Relu");
    fmt::print("{:>10} {:>10.1f} {:>10.1f} {:>10.1f}\n", operators,
               microseconds(operators, [&] { converters::drawModel(module, {.whole = true}); }),
               microseconds(operators, [&] { converters::drawModel(module); }),
               microseconds(operators, [&] { converters::drawDiff(module, other); }));
  }
}
