#include "Rows.h"

#include <algorithm>
#include <numeric>

namespace nom::repr::rows {
namespace {

constexpr std::int64_t kMostTracked = 64;

bool isTrackable(const Type& type) {
  if (type.dtype() != DType::Int64 && type.dtype() != DType::Int32) return false;
  if (!type.hasRank() || type.rank() > 1) return false;
  return type.rank() == 0 || type.dims()[0].constant().value_or(INT64_MAX) <= kMostTracked;
}

}  // namespace

DType sharedDType(const MetaCall& call) {
  for (std::size_t index = 0; index < call.operands.size(); ++index) {
    const bool isShared = call.op.getDef().operandAt(index)->role == OperandDef::Role::Shared;
    if (isShared && call.type(index).dtype() != DType::Unknown) return call.type(index).dtype();
  }
  return DType::Unknown;
}

DType dtypeAttribute(const NeuralNetOperator& op, std::string_view name) {
  const std::int64_t number = op.getInt(name);
  if (number <= 0 || number > UINT8_MAX) fail("{}={} is no element type", name, number);
  return static_cast<DType>(number);
}

Dims broadcastDims(const Dims& a, const Dims& b) {
  Dims dims = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t axis = dims.size() - shorter.size(); const Dim& other : shorter) {
    Dim& dim = dims[axis++];
    const bool areConstants = dim.isConstant() && other.isConstant();
    dim = broadcast(dim, other);
    if (areConstants && dim.isUnknown()) {
      const auto show = [](const Dims& each) { return toString(Type({}, each)).substr(1); };
      fail("the shapes {} and {} do not broadcast", show(a), show(b));
    }
  }
  return dims;
}

Type broadcastAll(const MetaCall& call, DType dtype) {
  // Sharing an operand's shape, where that is the answer, keeps large graphs small.
  Type result;
  for (std::size_t index = 0; index < call.operands.size(); ++index) {
    if (!call.has(index)) continue;
    const Type& type = call.type(index);
    if (!type.hasRank()) return Type(dtype);
    if (!result.hasRank() || result.rank() == 0) {
      result = type;
    } else if (type.rank() > 0 && !result.hasSameShape(type)) {
      Dims dims = broadcastDims(result.dims(), type.dims());
      if (dims != result.dims()) result = dims == type.dims() ? type : Type(dtype, std::move(dims));
    }
  }
  return result.withDType(dtype);
}

Dim product(std::span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies<>());
}

const Dims& dimsOf(const MetaCall& call, std::size_t index, std::size_t least) {
  if (call.type(index).rank() < least) {
    fail("its operand '{}' needs a rank of at least {}, but is {}",
         call.op.getDef().operandAt(index)->name, least, toString(call.type(index)));
  }
  return call.type(index).dims();
}

Type tracking(const Type& type, std::optional<Dims> elements) {
  if (!elements || !isTrackable(type) || std::ranges::all_of(*elements, &Dim::isUnknown))
    return type;
  if (product(type.dims()) != static_cast<std::int64_t>(elements->size())) return type;
  // What may wrap around is no longer the polynomial that it was.
  for (Dim& element : *elements) {
    if (!element.fitsBits(bitsOf(type.dtype()))) element = Dim();
  }
  return type.withElements(std::move(*elements));
}

std::optional<Dims> tracked(const MetaCall& call, std::size_t index) {
  return isTrackable(call.type(index)) ? call.elements(index) : std::nullopt;
}

Type rankOfFirst(const MetaCall& call) {
  const Type& first = call.type(0);
  return first.hasRank() ? Type(first.dtype(), Dims(first.rank())) : Type(first.dtype());
}

Type dtypeOfFirst(const MetaCall& call) { return Type(call.type(0).dtype()); }

Val operand(const BodyCall& call, std::size_t index) {
  return {call.builder, call.operands[index]};
}

bool has(const BodyCall& call, std::size_t index) {
  return index < call.operands.size() && !nn::isAbsent(call.operands[index]);
}

std::size_t knownRank(Val value) { return static_cast<std::size_t>(rankOf(value)); }

DType knownDType(Val value) {
  if (value.type().dtype() == DType::Unknown) {
    throw Refusal(Refusal::Cause::Type, "an operand's element type is unknown");
  }
  return value.type().dtype();
}

}  // namespace nom::repr::rows
