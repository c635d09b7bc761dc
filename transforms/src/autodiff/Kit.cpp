#include "Kit.h"

#include <algorithm>

#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/SumToSize.h"

namespace nom::autodiff {

using namespace repr;

NodeRef Kit::ifLess(NodeRef a, NodeRef b, NodeRef then, NodeRef otherwise) {
  const NodeRef isLess = op("Less", {a, b});
  if (const TensorData* known = nn::getConstant(isLess); known && known->size() == 1)
    return known->intAt(0) != 0 ? then : otherwise;
  return op("Where", {isLess, then, otherwise});
}

NodeRef Kit::extent(NodeRef x, std::int64_t axis) {
  if (const Type& type = nn::getType(x); type.hasRank()) {
    if (const auto known = type.dims()[wrapAxis(axis, type.rank())].constant())
      return ints({*known});
  }
  return op("Gather", {shape(x), ints({axis})});
}

NodeRef Kit::count(NodeRef x) { return unsqueeze(op("Size", {x}), {0}); }

NodeRef Kit::unsqueeze(NodeRef x, const Ints& axes) {
  return axes.empty() ? x : op("Unsqueeze", {x, ints(axes)});
}

NodeRef Kit::slice(NodeRef x, NodeRef starts, NodeRef ends, const Ints& axes) {
  return op("Slice", {x, starts, ends, ints(axes)});
}

NodeRef Kit::positions(NodeRef end) {
  return builder().op("Range", {integer(0), op("Squeeze", {end, ints({0})}), integer(1)});
}

NodeRef Kit::zerosLike(NodeRef x) {
  return builder().op("Expand",
                      {number(0, x), isSequence(x) ? elementsInSequence(*this, x) : shape(x)});
}

NodeRef Kit::sumToSize(NodeRef gradient, NodeRef size) {
  const Type& type = nn::getType(gradient);
  const std::optional<Dims> target = transforms::lowering::elementsOf(size);
  if (target && target->empty()) return op("ReduceSum", {gradient}, {{"keepdims", 0}});
  if (target && type.hasRank()) {
    const std::int64_t leading = rankOf(gradient) - std::ssize(*target);
    if (leading > 0)
      gradient = op("ReduceSum", {gradient, ints(rangeOf(0, leading))}, {{"keepdims", 0}});
    if (nn::getType(gradient).dims() == *target) return gradient;
    return transforms::sumToSize(builder(), gradient, size);
  }
  const NodeRef one = ints({1});
  const NodeRef leading = op("Expand", {one, sub(shape(shape(gradient)), shape(size))});
  const NodeRef axes = flat(op("NonZero", {op("Equal", {concat({leading, size}), one})}));
  return reshape(op("ReduceSum", {gradient, axes}, {{"noop_with_empty_axes", 1}}), size);
}

NodeRef Kit::scatterAdd(NodeRef size, NodeRef indices, NodeRef updates, std::int64_t axis) {
  // ONNX Runtime adds no 16-bit floats here.
  const DType dtype = dtypeOf(updates);
  const NodeRef wide = isHalf(dtype) ? cast(updates, DType::Float32) : updates;
  const NodeRef zeros = builder().op("Expand", {number(0, wide), size});
  return cast(op("ScatterElements", {zeros, indices, wide},
                 {{"axis", axis}, {"reduction", std::string("add")}}),
              dtype);
}

Nodes Kit::loop(NodeRef trips, const Nodes& initial, LoopBody body, std::vector<Type> types) {
  Nodes operands{trips, integer(1, DType::Bool)};
  for (const NodeRef each : initial) {
    if (isSequence(each)) needOpset(14, "a Loop over a sequence");
    if (types.size() < operands.size() - 1)
      types.push_back(isSequence(each) ? nn::getType(each) : Type(dtypeOf(each)));
    operands.push_back(each);
  }
  const NodeRef made = builder().begin(operatorNamed("Loop"), operands);
  Kit inner(builder().addBlock(made, "body"));
  const NodeRef trip = inner.builder().input("", {DType::Int64, {}});
  const NodeRef goesOn = inner.builder().input("", {DType::Bool, {}});
  Nodes carried;
  for (Type& type : types) carried.push_back(inner.builder().input("", std::move(type)));
  const Nodes results = body(inner, trip, carried);
  inner.give({goesOn});
  inner.give(results);
  return builder().finish(made, results.size());
}

void Kit::give(const Nodes& results) {
  for (const NodeRef value : results) {
    const bool isTaken = nn::isReturnedBy(value, builder().block());
    builder().output(isTaken ? NodeRef(builder().op("Identity", {value})) : value);
  }
}

void Kit::needOpset(int least, std::string_view what) const {
  if (opset() >= least) return;
  throw Refusal(Refusal::Cause::Opset,
                fmt::format("{} needs opset {}, and the model has opset {}", what, least, opset()));
}

Forward::Forward(NodeRef value, std::string_view kind) : result(value) {
  const NodeRef producer = nn::getProducer(value);
  if (!producer || !nn::getDef(producer).inTable ||
      nn::getName(producer).find(kind) == std::string::npos) {
    fail("this helper takes the result of {}, and {} is none", kind, nn::describe(value));
  }
  op = nn::get<NeuralNetOperator>(producer);
  operands = nn::getInputs(producer);
}

}  // namespace nom::autodiff
