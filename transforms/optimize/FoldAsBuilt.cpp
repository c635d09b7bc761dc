#include <algorithm>

#include "Folding.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::transforms {
namespace {

using namespace repr;

NodeRef foldedIfSmall(Builder& builder, NodeRef result) {
  constexpr std::int64_t kLongestList = 1024;
  const Type& type = nn::getType(result);
  const std::optional<Shape> shape = type.staticShape();
  const NodeRef producer = nn::getProducer(result);
  if (!producer || !shape || shape->size() > 1 || elementCount(*shape) > kLongestList)
    return result;
  const Dims* tracked = type.dtype() == DType::Int64 ? type.elements() : nullptr;
  if (tracked && std::ranges::all_of(*tracked, &Dim::isConstant)) {
    Ints values;
    for (const Dim& each : *tracked) values.push_back(*each.constant());
    return builder.constant(TensorData::of(*shape, values));
  }
  std::vector<TensorData> operands;
  for (const NodeRef operand : nn::getInputs(producer)) {
    if (!nn::getConstant(operand)) return result;
    operands.push_back(*nn::getConstant(operand));
  }
  if (nn::hasTrait(producer, Trait::Random)) return result;
  try {
    return builder.constant(evaluateOperator(*nn::get<NeuralNetOperator>(producer), operands)[0]);
  } catch (const Error&) {
    return result;  // it may be in a branch that is never taken
  }
}

std::vector<NodeRef> buildFolded(Builder& builder, std::size_t count, const OpDef& def,
                                 std::span<const NodeRef> operands, Attributes attributes) {
  // ONNX Runtime has few activations for float64, and their attributes are only float32.
  const bool isWideActivation =
      def.has(Trait::Pointwise) && !operands.empty() && dtypeOf(operands[0]) == DType::Float64;
  std::vector<NodeRef> results =
      def.body && (builder.module().opset < def.since || isWideActivation)
          ? def.body(
                {builder, *NeuralNetOperator::create(def, std::move(attributes)), operands, count})
          : builder.ops(count, def, operands, std::move(attributes));
  if (count == 1) results[0] = foldedIfSmall(builder, results[0]);
  return results;
}

}  // namespace

Builder foldingBuilder(const Builder& builder) { return builder.with(buildFolded); }

}  // namespace nom::transforms
