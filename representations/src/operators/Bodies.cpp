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
  const std::vector<Choice>& choices = op.getDef().findAttribute(name)->choices;
  const std::string& value = op.getString(name);
  if (std::ranges::count(choices, value, &Choice::value) == 0) {
    fail("its {} cannot be '{}'; the choices are {}", name, value,
         join(choices, ", ", &Choice::value));
  }
  return value;
}

Dims rankedDims(const MetaCall& call, std::size_t index, std::size_t rank) {
  if (!call.has(index) || !call.type(index).hasRank()) return Dims(rank);
  if (call.type(index).rank() != rank) {
    fail("its operand '{}' needs a rank of {}, but is {}", call.op.getDef().operandAt(index)->name,
         rank, toString(call.type(index)));
  }
  return call.type(index).dims();
}

void requireWithin(const MetaCall& call, std::size_t index, const Dim& low, const Dim& high) {
  const std::int64_t least = low.constant().value_or(INT64_MIN),
                     most = high.constant().value_or(INT64_MAX);
  for (const std::int64_t value : call.ints(index).value_or(Ints())) {
    if (value >= least && value <= most) continue;
    fail("its operand '{}' holds {}, but the {} is {}", call.op.getDef().operandAt(index)->name,
         value, value < least ? "least" : "most", value < least ? least : most);
  }
}

Dim sizeIn(const MetaCall& call, std::size_t index, std::int64_t least) {
  requireOneElement(call, index);
  requireWithin(call, index, least, Dim());
  const std::optional<Dims> elements = call.elements(index);
  return elements && elements->front().isNonNegative() ? elements->front() : Dim();
}

std::int64_t boundedInt(const NeuralNetOperator& op, const char* name, std::int64_t least) {
  const std::int64_t value = op.getInt(name);
  if (value < least || value > INT32_MAX) fail("its {} cannot be {}", name, value);
  return value;
}

Type typeAs(const char* name, const MetaCall& call, std::initializer_list<std::size_t> indices) {
  const OpDef& def = operatorNamed(name);
  std::vector<Operand> operands;
  for (const std::size_t index : indices) {
    if (call.has(index)) operands.push_back(call.operands[index]);
  }
  Attributes attributes = call.op.getAttributes();
  std::erase_if(attributes, [&](const Attribute& each) { return !def.findAttribute(each.name); });
  return def.meta(
      {*NeuralNetOperator::create(def, std::move(attributes)), operands, 1, 0, call.opset});
}

Val single(Val x) { return x.type().hasRank() && x.type().rank() == 0 ? x : reshape(x, {}); }

Val reversed(Val x, std::int64_t axis) {
  Builder& builder = x.builder();
  return make(
      "Slice", x,
      {builder.ints({-1}), builder.ints({-INT64_MAX}), builder.ints({axis}), builder.ints({-1})});
}

Val volumeOf(Builder& builder, const std::vector<NodeRef>& sizes) {
  Val volume = sizes.empty() ? builder.ints({1}) : Val(builder, sizes.front());
  for (std::size_t axis = 1; axis < sizes.size(); ++axis) volume = volume * sizes[axis];
  return volume;
}

std::vector<Val> coordinatesIn(Builder& builder, const std::vector<NodeRef>& sizes) {
  std::vector<Val> coordinates;
  for (const NodeRef size : sizes) {
    const Val along = unsqueeze(builder.positions(size),
                                axisRange(1, std::ssize(sizes) - std::ssize(coordinates)));
    coordinates.push_back(reshape(filled(along, sizes), {volumeOf(builder, sizes)}));
  }
  return coordinates;
}

Results spelled(Builder& builder, const char* name, const std::vector<NodeRef>& operands,
                Attributes attributes, std::size_t resultCount) {
  const OpDef& def = operatorNamed(name);
  if (builder.module().opset >= def.since)
    return builder.ops(resultCount, def, operands, std::move(attributes));
  return def.body(
      {builder, *NeuralNetOperator::create(def, std::move(attributes)), operands, resultCount});
}

Attributes attributesNamed(const NeuralNetOperator& op,
                           std::initializer_list<std::string_view> names) {
  Attributes attributes = op.getAttributes();
  std::erase_if(attributes,
                [&](const Attribute& each) { return std::ranges::count(names, each.name) == 0; });
  return attributes;
}

Val optionalOperand(const BodyCall& call, std::size_t index) {
  return has(call, index) ? operand(call, index) : call.builder.absent();
}

std::vector<NodeRef> extents(Val x, std::size_t first, std::size_t end) {
  std::vector<NodeRef> sizes;
  for (std::size_t axis = first; axis < end; ++axis) sizes.push_back(extent(x, axis));
  return sizes;
}

Val widened(Val x) { return isHalf(knownDType(x)) ? cast(x, DType::Float32) : x; }

}  // namespace nom::repr::rows
