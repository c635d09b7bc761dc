#include <algorithm>

#include "Clean.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// Results below this size always fold.
constexpr std::size_t kSmall = 1024;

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
  return nn::hasTrait(op, Trait::Exact) || (nn::getDef(op).inTable && !has(isFloating));
}

bool staysSmall(NodeRef op, Folding folding) {
  double made = 0, freed = 0;
  for (const NodeRef result : nn::getOutputs(op)) {
    if (nn::isAbsent(result)) continue;
    const std::optional<Shape> shape = nn::getType(result).staticShape();
    if (!shape) return false;
    auto bytes = static_cast<double>(sizeOf(nn::getType(result).dtype()));
    for (const std::int64_t size : *shape) bytes *= static_cast<double>(size);
    made += bytes;
  }
  for (const NodeRef operand : nn::getInputs(op)) {
    const TensorData* data = nn::getConstant(operand);
    if (data && (folding == Folding::ForRun || operand->getOutDegree() == 1))
      freed += static_cast<double>(data->bytes().size());
  }
  return made < kSmall || made <= freed;
}

std::vector<TensorData> resultsAhead(NodeRef op, Folding folding) {
  if (op->getOutDegree() == 1) {
    if (auto value = trackedValue(nn::getType(nn::getOutput(op)))) return {std::move(*value)};
  }
  std::vector<TensorData> operands;
  for (const EdgeId edge : op.topology().inEdges(op.id())) {
    const NodeRef operand = op.sibling(op.topology().tail(edge));
    const TensorData* data = nn::getConstant(operand);
    if (!data && !nn::isAbsent(operand)) return {};
    operands.push_back(data ? *data : TensorData());
  }
  if (!nn::getDef(op).blocks.empty() || !staysSmall(op, folding) || !whyNotRunnable(op).empty())
    return {};
  if (folding == Folding::Exact && !isTheSameEverywhere(op)) return {};
  try {
    return evaluateOperator(*nn::get<NeuralNetOperator>(op), operands, op->getOutDegree());
  } catch (const Error&) {
    return {};  // it may be in a branch that is never taken
  }
}

}  // namespace

void foldConstants(Rewriter& rw, Folding folding) {
  if (rw.isSkipped(kFoldConstants)) return;
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op) || nn::hasTrait(op, Trait::Random | Trait::Unknown | Trait::Effectful))
      continue;
    rw.refineTypes(op);
    const std::vector<TensorData> results = resultsAhead(op, folding);
    if (results.empty()) continue;
    rw.apply(kFoldConstants, op, [&](Edit& edit) {
      for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op)) {
        if (!nn::isAbsent(result)) edit.replace(result, edit.constant(results[index]));
        ++index;
      }
    });
  }
}

}  // namespace nom::transforms
