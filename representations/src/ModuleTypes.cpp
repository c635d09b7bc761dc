// Inference over a whole module. The recursion is over the nesting of blocks, which is bounded.
#include <algorithm>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::repr {
namespace {

/// Grows whenever `eitherOf` gives something up.
std::size_t vaguenessOf(const Type& type) {
  if (type.isEmptySequence()) return 0;
  const Type tensor = type.kind() == Type::Kind::Sequence ? type.item() : type;
  return 1 +
         (tensor.hasRank() ? std::ranges::count_if(tensor.dims(), &Dim::isUnknown) : kMaxRank + 1);
}

class ModuleInference {
 public:
  ModuleInference(NNModule& module, const InferenceOptions& options)
      : module_(module), options_(options) {}

  /// With `forgets`, what was known of the results rested on a guess.
  void visit(const Block& block, bool forgets) {
    for (const NodeRef op : block.operators()) {
      if (forgets && !nn::hasTrait(op, Trait::Unknown)) {
        for (const NodeRef result : nn::getOutputs(op))
          set(result, nn::getType(result).withoutSizes());
      }
      const auto blocks = nn::get<NeuralNetOperator>(op)->getBlocks();
      const bool isLoop = nn::hasTrait(op, Trait::Loops) && fitsLoop(op, *blocks.front());
      if (isLoop) {
        settleCarried(op, *blocks.front());
      } else {
        for (const auto& inner : blocks) {
          const bool isBound = bindParameters(op, *inner);
          visit(*inner, forgets || isBound);
        }
      }
      // Inside a block an operator may never run.
      if (options_.isStrict && !block.owner()) {
        inferTypes(module_, op);
      } else {
        tryInferTypes(module_, op);
      }
      if (isLoop && options_.stacksHaveRank) rankStacks(op, *blocks.front());
    }
  }

 private:
  static bool fitsLoop(NodeRef op, const Block& body) {
    // Each level of loops may multiply the guesses.
    constexpr int kDeepestGuess = 8;
    const std::size_t parameters = std::max<std::size_t>(op->getInDegree(), 2);
    return body.depth() <= kDeepestGuess && body.parameters().size() == parameters &&
           body.terminator()->getInDegree() == op->getOutDegree() + 1 &&
           op->getOutDegree() + 2 >= parameters;
  }

  void set(NodeRef value, Type type) {
    nn::get<Tensor>(value)->setType(detail::Editor::withIdentities(module_, std::move(type)));
  }

  bool bindParameters(NodeRef op, const Block& block) {
    if (!nn::getDef(op).parameter) return false;
    for (std::size_t index = 0; const NodeRef parameter : block.parameters()) {
      const Type type = typeOfParameter(op, index++, module_.opset);
      set(parameter, type.dtype() == DType::Unknown ? nn::getType(parameter).withoutSizes() : type);
    }
    return true;
  }

  /// Guesses that what a loop carries keeps the types that it starts with, and widens those until
  /// it does.
  void settleCarried(NodeRef op, const Block& body) {
    const std::span carried = std::span(body.parameters()).subspan(2);
    const std::vector<NodeRef> operands = nn::getInputs(op), given = body.results();
    std::vector<Type> types;
    const auto either = [&](std::size_t index, const Type& a, const Type& b) {
      const Type type = eitherOf(a, b);
      return type.dtype() == DType::Unknown ? nn::getType(carried[index]).withoutSizes() : type;
    };
    for (std::size_t index = 0; index < carried.size(); ++index) {
      const Type& initial = nn::getType(operands[index + 2]);
      types.push_back(either(index, initial, initial));
    }
    for (bool again = true; again;) {
      for (std::size_t index = 0; index < carried.size(); ++index)
        set(carried[index], types[index]);
      visit(body, true);
      again = false;
      for (std::size_t index = 0; index < carried.size(); ++index) {
        const Type wider = either(index, types[index], nn::getType(given[index + 1]));
        again = again || vaguenessOf(wider) > vaguenessOf(types[index]);
        types[index] = wider;
      }
    }
  }

  void rankStacks(NodeRef op, const Block& body) {
    const std::vector<NodeRef> results = nn::getOutputs(op), given = body.results();
    for (std::size_t index = body.parameters().size() - 2; index < results.size(); ++index) {
      // Of an empty stack, only the constant sizes are certain.
      const Type each = Type::sequenceOf(nn::getType(given[index + 1])).item();
      if (!each.hasRank() || nn::isAbsent(results[index])) continue;
      Dims dims = each.dims();
      dims.insert(dims.begin(), Dim());
      set(results[index], {each.dtype(), std::move(dims)});
    }
  }

  NNModule& module_;
  InferenceOptions options_;
};

}  // namespace

void inferTypes(NNModule& module, const InferenceOptions& options) {
  ModuleInference(module, options).visit(module.body(), false);
}

}  // namespace nom::repr
