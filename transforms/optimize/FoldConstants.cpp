#include <algorithm>
#include <unordered_set>

#include <cmath>
#include "Folding.h"
#include "RunAhead.h"
#include "Structure.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Narrow.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// The value of a small integer tensor whose tracked elements are all constants.
std::optional<TensorData> trackedValue(const Type& type) {
  const std::optional<Shape> shape = type.elements() ? type.staticShape() : std::nullopt;
  if (!shape) return std::nullopt;
  Ints values;
  for (const Dim& element : *type.elements()) {
    const std::optional<std::int64_t> value = element.constant();
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  if (type.dtype() == DType::Int64) return TensorData::of(*shape, values);
  if (type.dtype() == DType::Bool) {
    const std::vector<std::uint8_t> truths(values.begin(), values.end());
    return TensorData::copyOf(DType::Bool, *shape, std::as_bytes(std::span(truths)));
  }
  return TensorData::of(*shape, std::vector<std::int32_t>(values.begin(), values.end()));
}

bool isTheSameEverywhere(NodeRef op) {
  const auto has = [&](bool (*test)(DType)) {
    const auto passes = [&](NodeRef value) { return test(nn::getType(value).dtype()); };
    return std::ranges::any_of(nn::getInputs(op), passes) ||
           std::ranges::any_of(nn::getOutputs(op), passes);
  };
  // Some runtimes keep 16-bit floats in float between operators.
  if (has(isHalf) && nn::hasTrait(op, Trait::Pointwise)) return false;
  return nn::hasTrait(op, Trait::Exact) || (nn::getDef(op).isStandard() && !has(isFloating));
}

/// Whether a function has a loop inside, where no budget would stop it.
bool hidesLoop(NodeRef op) {
  if (!nn::getDef(op).isFunction()) return false;
  std::vector<Operand> operands;
  for (const NodeRef operand : nn::getInputs(op)) operands.push_back({&nn::getType(operand)});
  try {
    const NNModule body = expandBody(*nn::get<NeuralNetOperator>(op), operands, op->getOutDegree());
    return std::ranges::any_of(body.opsInOrder(), [](NodeRef inner) {
      return nn::hasTrait(inner, Trait::Loops) || hidesLoop(inner);
    });
  } catch (const Error&) {
    return true;
  }
}

/// Whether ONNX Runtime departs from the standard on these constants: folding would take a side.
bool isDisputed(NodeRef op) {
  const auto holds = [&](std::size_t operand, auto test) {
    const NodeRef value = nn::getInput(op, operand);
    const TensorData* data = value ? nn::getConstant(value) : nullptr;
    return data && isFloating(data->dtype()) && std::ranges::any_of(data->toDoubles(), test);
  };
  if (const DType to = nn::getType(nn::getOutput(op)).dtype();
      nn::hasTrait(op, Trait::Converts) && isNarrowInteger(to)) {
    return holds(0, [range = rangeOf(to)](double each) {
      return each != std::clamp(std::trunc(each), range.first, range.second);
    });
  }
  if (nn::isOperator(op, "Clip")) {
    const std::vector<NodeRef> operands = nn::getInputs(op);
    const bool isOpen = operands.size() < 3 || std::ranges::any_of(operands, nn::isAbsent);
    return isOpen && holds(0, [](double each) { return std::isinf(each); });
  }
  return nn::isOperator(op, "Attention") &&
         holds(3, [](double each) { return each == std::numeric_limits<float>::lowest(); });
}

bool mayRunAhead(NodeRef op, Folding folding) {
  if (nn::hasTrait(op, Trait::Random | Trait::Unknown | Trait::Effectful)) return false;
  if (folding == Folding::Exact && nn::getDef(op).blocks.empty() && !isTheSameEverywhere(op))
    return false;
  if (folding != Folding::ForRun && (nn::hasTrait(op, Trait::Dequantizes) || isDisputed(op)))
    return false;
  return whyNotRunnable(op).empty() && !hidesLoop(op);
}

/// The bytes of an operator's results, if their shapes are known.
std::optional<double> bytesMade(NodeRef op) {
  double made = 0;
  for (const NodeRef result : nn::getOutputs(op)) {
    if (nn::isAbsent(result)) continue;
    const std::optional<Shape> shape = nn::getType(result).staticShape();
    if (!shape) return std::nullopt;
    auto bytes = static_cast<double>(bitsOf(nn::getType(result).dtype())) / 8;
    for (const std::int64_t size : *shape) bytes *= static_cast<double>(size);
    made += bytes;
  }
  return made;
}

bool staysSmall(NodeRef op, double made, Folding folding, std::size_t limit) {
  double freed = 0;
  for (const NodeRef operand : nn::getInputs(op)) {
    const TensorData* data = nn::getConstant(operand);
    if (!data || (folding != Folding::ForRun && operand->getOutDegree() > 1)) continue;
    // To run, quantised weights are turned into floats once, and not on every call.
    const bool isQuantized = folding == Folding::ForRun && bitsOf(data->dtype()) <= 16 &&
                             !isFloating(data->dtype()) && data->dtype() != DType::Bool;
    freed +=
        static_cast<double>(isQuantized ? static_cast<std::size_t>(data->size()) * sizeof(float)
                                        : data->bytes().size());
  }
  if (folding == Folding::ForRun && nn::hasTrait(op, Trait::Dequantizes)) return true;
  return made <= static_cast<double>(limit) || made <= freed;
}

/// One sweep over a module, in order.
class Folder {
 public:
  Folder(Folding folding, std::size_t limit) : folding_(folding), limit_(limit) {}

  /// An empty tensor stands for a result that is not to be replaced.
  std::vector<TensorData> resultsAhead(NodeRef op, int opset) {
    if (op->getOutDegree() == 1) {
      if (auto value = trackedValue(nn::getType(nn::getOutput(op)))) return {std::move(*value)};
    }
    std::vector<TensorData> operands;
    bool isDirect = nn::getDef(op).blocks.empty();
    for (const EdgeId edge : op.topology().inEdges(op.id())) {
      const NodeRef operand = op.sibling(op.topology().tail(edge));
      if (!isKnown(operand)) return {};
      const TensorData* data = nn::getConstant(operand);
      isDirect = isDirect && (data || nn::isAbsent(operand));
      operands.push_back(data ? *data : TensorData());
    }
    if (!mayRunAhead(op, folding_)) return {};

    const std::optional<double> made = bytesMade(op);
    const auto isSequence = [](NodeRef value) {
      return nn::getType(value).kind() == Type::Kind::Sequence;
    };
    if (made ? !staysSmall(op, *made, folding_, limit_)
             : std::ranges::all_of(nn::getOutputs(op), isSequence)) {
      kept_.insert(op);
      return {};
    }
    try {
      if (made && isDirect) {
        return evaluateOperator(*nn::get<NeuralNetOperator>(op), operands, op->getOutDegree());
      }
      return byTrial(op, opset);
    } catch (const Error&) {
      return {};  // it may be in a branch that is never taken
    }
  }

 private:
  bool isKnown(NodeRef value) const {
    return nn::getConstant(value) || nn::isAbsent(value) ||
           (!kept_.empty() && nn::hasProducer(value) && kept_.contains(nn::getProducer(value)));
  }

  /// Where only running it tells how large the results are, or what its operands are.
  std::vector<TensorData> byTrial(NodeRef op, int opset) {
    std::vector<TensorData> results = runOnTrial(
        op, opset, [&](NodeRef value) { return isKnown(value); },
        [&](NodeRef each) { return mayRunAhead(each, folding_); });
    if (results.empty()) return {};
    kept_.insert(op);
    double made = 0;
    for (const TensorData& result : results) made += static_cast<double>(result.bytes().size());
    return staysSmall(op, made, folding_, limit_) ? results : std::vector<TensorData>();
  }

  Folding folding_;
  std::size_t limit_;
  /// Operators on constants whose results are sequences, or too large to store. What is computed
  /// from those may still fold.
  std::unordered_set<NodeRef> kept_;
};

/// Returns whether it took a branch, whose operators it has then not seen.
bool foldAll(Rewriter& rw, Folder folder) {
  bool tookBranch = false;
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op) || nn::hasTrait(op, Trait::Random | Trait::Unknown | Trait::Effectful))
      continue;
    rw.refineTypes(op);
    const std::vector<TensorData> results = folder.resultsAhead(op, rw.module().opset);
    // Taking a branch at once tells the types after it, which may decide the next.
    if (results.empty() && takeKnownBranch(rw, op)) tookBranch = true;
    if (results.empty()) continue;
    rw.apply(op, [&](Edit& edit) {
      for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op)) {
        if (!nn::isAbsent(result) && (results.size() == 1 || rw.useCount(result) > 0) &&
            results[index])
          edit.replace(result, edit.constant(results[index]));
        ++index;
      }
    });
  }
  return tookBranch;
}

}  // namespace

Pass foldConstants(Folding folding, std::size_t limit) {
  return {"fold_constants", "computes what is known ahead, unless that makes the file larger",
          [=](Rewriter& rw) {
            while (foldAll(rw, {folding, limit})) {
            }
          }};
}

}  // namespace nom::transforms
