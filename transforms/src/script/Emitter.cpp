#include "Emitter.h"

#include <algorithm>
#include <numeric>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

constexpr std::int64_t kLongestList = 1024;

}  // namespace

NodeRef Emitter::op(std::string_view name, const Nodes& operands, Attributes attributes) {
  return folded(ops(1, name, operands, std::move(attributes)).front());
}

Nodes Emitter::ops(std::size_t count, std::string_view name, const Nodes& operands,
                   Attributes attributes) {
  const OpDef* row = findOperator(name, opset());
  const OpDef& def = row ? *row : operatorNamed(name);
  // ONNX Runtime has few activations for float64, and their attributes are only float32.
  const bool isWideActivation =
      def.has(Trait::Pointwise) && !operands.empty() && dtypeOf(operands[0]) == DType::Float64;
  if (!def.body || (row && !isWideActivation))
    return builder_.ops(count, def, operands, std::move(attributes));
  return def.body(
      {builder_, *NeuralNetOperator::create(def, std::move(attributes)), operands, count});
}

NodeRef Emitter::folded(NodeRef result) {
  const Type& type = nn::getType(result);
  const std::optional<Shape> shape = type.staticShape();
  const NodeRef producer = nn::getProducer(result);
  if (!producer || !shape || shape->size() > 1 || elementCount(*shape) > kLongestList)
    return result;

  const Dims* tracked = type.dtype() == DType::Int64 ? type.elements() : nullptr;
  if (tracked && std::ranges::all_of(*tracked, &Dim::isConstant)) {
    Ints values;
    for (const Dim& each : *tracked) values.push_back(*each.constant());
    return constant(TensorData::of(*shape, values));
  }
  std::vector<TensorData> operands;
  for (const NodeRef operand : nn::getInputs(producer)) {
    if (!nn::getConstant(operand)) return result;
    operands.push_back(*nn::getConstant(operand));
  }
  if (nn::hasTrait(producer, Trait::Random)) return result;
  try {
    return constant(evaluateOperator(*nn::get<NeuralNetOperator>(producer), operands).front());
  } catch (const Error&) {
    return result;  // it may be in a branch that is never taken
  }
}

NodeRef Emitter::integer(std::int64_t value, DType dtype) {
  return constant(TensorData::integerScalar(dtype, value));
}

NodeRef Emitter::cast(NodeRef value, DType dtype) {
  if (dtypeOf(value) == dtype) return value;
  return op("Cast", {value}, {{"to", static_cast<std::int64_t>(dtype)}});
}

NodeRef Emitter::size(NodeRef tensor, std::int64_t axis) {
  return op("Gather", {op("Shape", {tensor}), integer(axis)});
}

NodeRef Emitter::list(const Nodes& scalars) {
  if (scalars.empty()) return ints({});
  Nodes parts;
  for (const NodeRef scalar : scalars) parts.push_back(op("Unsqueeze", {scalar, ints({0})}));
  return concat(parts);
}

NodeRef Emitter::reshape(NodeRef tensor, NodeRef shape) {
  const TensorData* known = nn::getConstant(shape);
  const bool mayHoldZero = !known || std::ranges::count(known->toInts(), 0) > 0;
  return op("Reshape", {tensor, shape},
            mayHoldZero ? Attributes{{"allowzero", std::int64_t{1}}} : Attributes());
}

NodeRef Emitter::concat(const Nodes& parts, std::int64_t axis) {
  return parts.size() == 1 ? parts.front() : op("Concat", parts, {{"axis", axis}});
}

DType dtypeOf(NodeRef value) { return nn::getType(value).dtype(); }

std::int64_t rankOf(NodeRef value) {
  const Type& type = nn::getType(value);
  if (!type.hasRank()) fail("the rank of an operand is not known");
  return std::ssize(type.dims());
}

std::optional<Dims> elementsOf(NodeRef list) {
  if (const TensorData* data = nn::getConstant(list)) {
    const Ints values = data->toInts();
    return Dims(values.begin(), values.end());
  }
  const Type& type = nn::getType(list);
  if (type.elements()) return *type.elements();
  const std::optional<Shape> shape = type.staticShape();
  if (!shape || elementCount(*shape) > kLongestList) return std::nullopt;
  return Dims(static_cast<std::size_t>(elementCount(*shape)));
}

Ints rangeOf(std::int64_t first, std::int64_t end) {
  Ints values(static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0)));
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace nom::transforms::lowering
