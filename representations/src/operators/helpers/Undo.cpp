#include "HelperTable.h"

namespace nom::autodiff {

using namespace repr;

NodeRef ifLess(Builder& e, NodeRef a, NodeRef b, NodeRef then, NodeRef otherwise) {
  const NodeRef isLess = e.op("Less", {a, b});
  if (const TensorData* known = nn::getConstant(isLess); known && known->size() == 1)
    return known->intAt(0) != 0 ? then : otherwise;
  return e.op("Where", {isLess, then, otherwise});
}

NodeRef zerosLike(Builder& e, NodeRef x) {
  const NodeRef size = isSequence(x) ? elementsInSequence(e, x) : NodeRef(e.shape(x));
  return make("Expand", e.number(0, x), {size});
}

NodeRef sumToKnownSize(Builder& e, NodeRef gradient, NodeRef size) {
  const std::optional<Dims> target = elementsOf(size);
  if (!target || !nn::getType(gradient).hasRank()) {
    throw Refusal(Refusal::Cause::Type, "the rank of the gradient or of its size is not known");
  }
  const Dims dims = nn::getType(gradient).dims();
  const std::int64_t leading = std::ssize(dims) - std::ssize(*target);
  if (leading < 0) throw Refusal(Refusal::Cause::Type, "the size has more axes than the gradient");

  // An axis that only a run can decide is split in two: what stays, and what is summed.
  std::vector<NodeRef> split;
  Ints summed;
  bool isDecided = true;
  for (std::int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    const Dim wanted = axis < leading ? Dim(1) : (*target)[axis - leading];
    NodeRef own = e.size(gradient, axis);
    if (wanted != dims[axis] && !wanted.isConstant()) {
      isDecided = false;
      split.push_back(e.op("Gather", {size, e.integer(axis - leading)}));
      own = e.op("Where", {e.op("Equal", {split.back(), e.integer(1)}), own, e.integer(1)});
    }
    if (wanted != dims[axis] && wanted.constant().value_or(1) == 1) {
      summed.push_back(std::ssize(split));
    }
    split.push_back(own);
  }
  NodeRef sum = isDecided ? gradient : e.reshape(gradient, e.list(split));
  if (!summed.empty()) sum = e.op("ReduceSum", {sum, e.ints(summed)});
  const Type& type = nn::getType(sum);
  return type.hasRank() && type.dims() == *target ? sum : e.reshape(sum, size);
}

NodeRef sumToSize(Builder& e, NodeRef gradient, NodeRef size) {
  const std::optional<Dims> target = elementsOf(size);
  if (target && target->empty()) return e.op("ReduceSum", {gradient}, {{"keepdims", 0}});
  if (target && nn::getType(gradient).hasRank()) {
    const std::int64_t leading = rankOf(gradient) - std::ssize(*target);
    if (leading > 0)
      gradient = e.op("ReduceSum", {gradient, e.ints(axisRange(0, leading))}, {{"keepdims", 0}});
    if (nn::getType(gradient).dims() == *target) return gradient;
    return sumToKnownSize(e, gradient, size);
  }
  const NodeRef one = e.ints({1});
  const NodeRef leading = e.op("Expand", {one, e.sub(e.shape(e.shape(gradient)), e.shape(size))});
  const NodeRef axes = e.flat(e.op("NonZero", {e.op("Equal", {e.concat({leading, size}), one})}));
  return e.reshape(e.op("ReduceSum", {gradient, axes}, {{"noop_with_empty_axes", 1}}), size);
}

NodeRef scatterAdd(Builder& e, NodeRef size, NodeRef indices, NodeRef updates, std::int64_t axis) {
  // ONNX Runtime adds no 16-bit floats here.
  const DType dtype = dtypeOf(updates);
  const NodeRef wide = e.cast(updates, isHalf(dtype) ? DType::Float32 : dtype);
  const NodeRef zeros = make("Expand", e.number(0, wide), {size});
  return e.cast(e.op("ScatterElements", {zeros, indices, wide},
                     {{"axis", axis}, {"reduction", std::string("add")}}),
                dtype);
}

}  // namespace nom::autodiff
