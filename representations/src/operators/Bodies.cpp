#include "Bodies.h"

#include <algorithm>

#include "nomnigraph/Internal/Text.h"

namespace nom::repr::rows {

bool conflict(const Dim& a, const Dim& b) { return a.isConstant() && b.isConstant() && a != b; }

void requireDims(const MetaCall& call, std::size_t index, const Dims& dims) {
  if (!call.has(index) || !call.type(index).hasRank()) return;
  const Type& type = call.type(index);
  if (std::ranges::equal(type.dims(), dims, std::not_fn(conflict))) return;
  fail("its operand '{}' must be {}, but is {}", call.op.getDef().operandAt(index)->name,
       toString(Type(type.dtype(), dims)), toString(type));
}

void requireOneElement(const MetaCall& call, std::size_t index) {
  if (!call.has(index) || !call.type(index).hasRank()) return;
  if (!conflict(product(call.type(index).dims()), 1)) return;
  fail("its operand '{}' must be one element, but is {}", call.op.getDef().operandAt(index)->name,
       toString(call.type(index)));
}

Dim evenShare(const Dim& whole, const Dim& parts, std::string_view what) {
  Dim share = floorDiv(whole, parts);
  if (parts.constant().value_or(1) < 1 || conflict(share * parts, whole)) {
    fail("cannot divide {} into {} {}", toString(whole), toString(parts), what);
  }
  return share;
}

const std::string& choiceOf(const NeuralNetOperator& op, const char* name) {
  const Strings& choices = op.getDef().findAttribute(name)->choices;
  const std::string& value = op.getString(name);
  if (std::ranges::count(choices, value) == 0) {
    fail("its {} cannot be '{}'; the choices are {}", name, value, join(choices, ", "));
  }
  return value;
}

Val extent(Val x, std::size_t axis) {
  if (axis >= knownRank(x)) fail("{} has no axis {}", toString(x.type()), axis);
  if (const auto size = x.type().dims()[axis].constant()) return x.builder().ints({*size});
  return make("Gather", make("Shape", x), {x.builder().ints({static_cast<std::int64_t>(axis)})});
}

std::vector<NodeRef> extents(Val x, std::size_t first, std::size_t end) {
  std::vector<NodeRef> sizes;
  for (std::size_t axis = first; axis < end; ++axis) sizes.push_back(extent(x, axis));
  return sizes;
}

Val positions(Val x, std::size_t axis) {
  const Val size = make("Squeeze", extent(x, axis));
  return make("Range", size.number(0), {size, size.number(1)});
}

Val reshape(Val x, const std::vector<NodeRef>& sizes) {
  Builder& builder = x.builder();
  const Val shape =
      sizes.empty() ? builder.ints({}) : builder.op(operatorNamed("Concat"), sizes, {{"axis", 0}});
  // Opsets below 14 have no allowzero, so it is asked for only where a size may be 0.
  const auto isPositive = [](const Dim& size) { return size.constant().value_or(0) > 0; };
  const Dims* known = shape.type().elements();
  if (known && std::ranges::all_of(*known, isPositive)) return make("Reshape", x, {shape});
  return make("Reshape", x, {shape}, {{"allowzero", 1}});
}

Val transpose(Val x, Ints permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  return make("Transpose", x, {}, {{"perm", std::move(permutation)}});
}

Val unsqueeze(Val x, const Ints& axes) {
  return axes.empty() ? x : make("Unsqueeze", x, {x.builder().ints(axes)});
}

Val widened(Val x) { return isHalf(knownDType(x)) ? cast(x, DType::Float32) : x; }

}  // namespace nom::repr::rows
