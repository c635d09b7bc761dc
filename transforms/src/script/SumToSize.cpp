#include "nomnigraph/Internal/SumToSize.h"

#include "Emitter.h"

namespace nom::transforms {

using namespace repr;

NodeRef sumToSize(Builder& builder, NodeRef gradient, NodeRef size) {
  lowering::Emitter e(builder);
  const std::optional<Dims> target = lowering::elementsOf(size);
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

}  // namespace nom::transforms
