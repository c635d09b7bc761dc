// A whole pass with an analysis of its own, in a program that is otherwise all of `nom`.
//
// It finds the values that are never negative, however far back the reason lies, and drops a Relu
// of one. No pattern of a fixed size can say that.
#include <algorithm>
#include <set>
#include <unordered_set>

#include "nomnigraph/Cli/Main.h"

namespace {

using namespace nom::repr;

void dropIdleRelus(Rewriter& rw) {
  const std::set<std::string> neverNegative{"Exp", "Relu", "Sigmoid", "Softmax", "Softplus"};
  const std::set<std::string> keepSigns{"Add", "Concat", "MatMul", "Mul", "Reshape", "Transpose"};

  std::unordered_set<NodeRef> known;
  const auto isKnown = [&](NodeRef value) {
    // The sizes that a Reshape is given have no say in the sign of its result.
    return known.contains(value) || nom::isIntegral(nn::getType(value).dtype());
  };
  for (const NodeRef op : rw.opsInOrder()) {
    const NodeRef result = nn::getOutput(op);
    if (!result || !nom::isFloating(nn::getType(result).dtype())) continue;
    const std::string name = nn::getName(op);
    const bool operandsAreKnown = std::ranges::all_of(nn::getInputs(op), isKnown);
    if (name == "Relu" && operandsAreKnown) {
      rw.replace(result, nn::getInput(op, 0));
    } else if (neverNegative.contains(name) || (keepSigns.contains(name) && operandsAreKnown)) {
      known.insert(result);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  return nom::cli::main(
      argc, argv,
      {.passes = {{"idle_relus", "drop a Relu of what is never negative", dropIdleRelus}}});
}
