// The steps of the dense kernels. Each computes in float32, and leaves to the plain kernels the
// calls that it has no good way for, among them all that are errors.
#pragma once

#include <map>
#include <optional>

#include "Grid.h"
#include "nomnigraph/Internal/Schedule.h"

namespace nom::kernels::dense {

Backend::Step transposeStep();
/// `packed` holds the constants that are packed already. Those of 16-bit floats keep their type.
Backend::Step productStep(repr::NodeRef op, std::map<NodeId, TensorData>& packed);
Backend::Step nibbleProductStep(repr::NodeRef op);
Backend::Step attentionStep();
Backend::Step convolutionStep(repr::NodeRef op);
Backend::Step poolStep(repr::NodeRef op);
Backend::Step recurrenceStep(repr::NodeRef op);
/// The one step that takes integers. It is null unless there are constant weights to pack.
Backend::Step integerProductStep(repr::NodeRef op);

/// One of a product's three, or null.
inline const repr::Ints* permutation(const repr::NeuralNetOperator& op, const char* name) {
  return std::get_if<repr::Ints>(&op.getAttribute(name));
}

/// Nothing if the operands do not fit a result of this shape without broadcasting.
std::optional<Finish> finishOf(const KernelCall& call, const Shape& result);

}  // namespace nom::kernels::dense
