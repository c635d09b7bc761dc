// Operators that read a shape, change one, or make a tensor from one.
#include <algorithm>
#include <cmath>

#include "Rows.h"

namespace nom::repr::rows {
namespace {

/// The first operand's elements under new dimensions.
Type reshapedTo(const MetaCall& call, Dims dims) {
  return tracking({call.type(0).dtype(), std::move(dims)}, tracked(call, 0));
}

/// Elements that are used as sizes: a negative constant is an error.
Dims asSizes(Dims dims) {
  for (const Dim& dim : dims) {
    if (dim.constant().value_or(0) < 0) fail("{} is no size", toString(dim));
  }
  return dims;
}

Type shapeOf(const MetaCall& call) {
  if (!call.type(0).hasRank()) return {DType::Int64, {Dim()}};
  const Dims& dims = call.type(0).dims();
  const auto rank = static_cast<std::int64_t>(dims.size());
  const std::int64_t end = call.op.hasAttribute("end") ? call.op.getInt("end") : rank;
  const auto [start, count] = clampSlice(rank, call.op.getInt("start"), end, 1);
  return Type(DType::Int64, {count})
      .withElements({dims.begin() + start, dims.begin() + start + count});
}

Type sizeOfTensor(const MetaCall& call) {
  const Type scalar(DType::Int64, {});
  return call.type(0).hasRank() ? scalar.withElements({product(call.type(0).dims())}) : scalar;
}

/// The axes of a Reshape's target that copy a size of the data when `zeros` are 0. There are none
/// if that changes nothing, or if the Reshape then fails.
std::vector<std::size_t> copyingAxes(const Type& data, const Dims& target,
                                     const Dim::Zeros& zeros) {
  const auto isZero = [&](const Dim& dim) { return dim.isZeroWith(zeros); };
  std::vector<std::size_t> axes;
  bool isResultEmpty = false;
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    if (!isZero(target[axis])) continue;
    if (data.hasRank() && axis >= data.rank()) return {};
    if (data.hasRank() && isZero(data.dims()[axis])) {
      isResultEmpty = true;
    } else if (!target[axis].isConstant()) {
      axes.push_back(axis);
    }
  }
  if (!data.hasRank()) return axes;
  const bool fails = std::ranges::count(target, Dim(-1)) > 0
                         ? isResultEmpty
                         : isResultEmpty != std::ranges::any_of(data.dims(), isZero);
  return fails ? std::vector<std::size_t>() : axes;
}

/// Without `allowzero`, a computed size that turns out to be 0 stands for the data's own.
void forgetSizesThatMayCopy(const Type& data, const Dims& given, Dims& target) {
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    if (data.hasRank() && axis < data.rank() && given[axis] == data.dims()[axis]) continue;
    for (const Dim::Zeros& zeros : given[axis].waysToBeZero()) {
      for (const std::size_t each : copyingAxes(data, given, zeros)) target[each] = Dim();
    }
  }
}

Type reshaped(const MetaCall& call) {
  const Type& data = call.type(0);
  std::optional<Dims> target = call.elements(1);
  if (!target) return Type(data.dtype());
  const auto refuse = [&] {
    fail("cannot reshape {} to {}", toString(data), nom::toString(call.ints(1).value_or(Ints())));
  };
  Dims& dims = *target;
  if (call.op.getInt("allowzero") == 0 && !std::ranges::all_of(dims, &Dim::isConstant)) {
    // An axis may be empty on its own, or together with all that have its name.
    const Type given(data.dtype(), dims);
    forgetSizesThatMayCopy(data, given.dims(), dims);
    forgetSizesThatMayCopy(data.byName(), given.byName().dims(), dims);
  }
  Dim* inferred = nullptr;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    Dim& dim = dims[axis];
    if (dim == 0 && call.op.getInt("allowzero") == 0) {
      if (data.hasRank() && axis >= data.rank()) refuse();
      dim = data.hasRank() ? data.dims()[axis] : Dim();
    } else if (dim == -1 && !inferred) {
      inferred = &(dim = 1);
    } else if (!dim.isNonNegative()) {
      if (dim.isConstant()) refuse();
      dim = Dim();  // it might turn out to be -1
    }
  }
  const Dim total = data.hasRank() ? product(data.dims()) : Dim();
  if (inferred) {
    if (product(dims) == 0) refuse();
    *inferred = floorDiv(total, product(dims));
  }
  if (total.isConstant() && product(dims).isConstant() && total != product(dims)) refuse();
  return reshapedTo(call, std::move(dims));
}

Type flattened(const MetaCall& call) {
  if (!call.type(0).hasRank()) return {call.type(0).dtype(), Dims(2)};
  const std::span dims = call.type(0).dims();
  const std::int64_t axis = call.op.getInt("axis");
  const std::size_t cut = axis == std::ssize(dims) ? dims.size() : wrapAxis(axis, dims.size());
  return {call.type(0).dtype(), {product(dims.first(cut)), product(dims.subspan(cut))}};
}

Type squeezed(const MetaCall& call) {
  const Type& data = call.type(0);
  const std::optional<Ints> axes = call.has(1) ? call.ints(1) : Ints();
  if (!data.hasRank() || !axes) return Type(data.dtype());
  const std::vector<bool> listed = axisMask(*axes, data.rank());
  Dims dims;
  for (std::size_t axis = 0; axis < data.rank(); ++axis) {
    const Dim& dim = data.dims()[axis];
    if (axes->empty() && !dim.isConstant()) return Type(data.dtype());  // it may be 1
    if (listed[axis] && dim.constant().value_or(1) != 1) {
      fail("axis {} of {} does not have size 1", axis, toString(data));
    }
    if (axes->empty() ? dim != 1 : !listed[axis]) dims.push_back(dim);
  }
  return reshapedTo(call, std::move(dims));
}

Type unsqueezed(const MetaCall& call) {
  const Type& data = call.type(0);
  const std::optional<Ints> axes = call.ints(1);
  if (!data.hasRank() || !axes) return Type(data.dtype());
  Dims dims;
  auto old = data.dims().begin();
  for (const bool isNew : axisMask(*axes, data.rank() + axes->size())) {
    dims.push_back(isNew ? Dim(1) : *old++);
  }
  return reshapedTo(call, std::move(dims));
}

Type expanded(const MetaCall& call) {
  const Type& data = call.type(0);
  const std::optional<Dims> target = call.elements(1);
  if (!data.hasRank() || !target) return Type(data.dtype());
  return {data.dtype(), broadcastDims(data.dims(), asSizes(*target))};
}

Type constantOfShape(const MetaCall& call) {
  const auto* value = std::get_if<TensorData>(&call.op.getAttribute("value"));
  if (value && value->size() != 1) fail("its value must be one element, not {}", toString(*value));
  const DType dtype = value ? value->dtype() : DType::Float32;
  const std::optional<Dims> dims = call.elements(0);
  return dims ? Type(dtype, asSizes(*dims)) : Type(dtype);
}

Dim rangeLength(const MetaCall& call) {
  const auto data = [&](std::size_t index) { return call.operands[index].data; };
  if (data(0) && data(1) && data(2)) {
    if (data(2)->doubleAt(0) == 0) fail("its step cannot be 0");
    // Integers beyond 2^53 are not exact as doubles, so they are subtracted first.
    const Dim exact =
        isIntegral(data(0)->dtype()) ? Dim(data(1)->intAt(0)) - data(0)->intAt(0) : Dim();
    const std::optional<std::int64_t> whole = exact.constant();
    const double span =
        whole ? static_cast<double>(*whole) : data(1)->doubleAt(0) - data(0)->doubleAt(0);
    const double count = std::ceil(span / data(2)->doubleAt(0));
    if (!(count < 0x1p56)) fail("it would have {} elements", count);
    return static_cast<std::int64_t>(std::max(count, 0.0));
  }
  const auto start = tracked(call, 0), limit = tracked(call, 1), step = tracked(call, 2);
  if (!start || !limit || !step || step->front() != 1) return {};
  Dim span = limit->front() - start->front();
  return span.isNonNegative() ? span : Dim();
}

Type range(const MetaCall& call) {
  for (const Operand& each : call.operands) {
    if (each.type->hasRank() && product(each.type->dims()).constant().value_or(1) != 1) {
      fail("its operands must be scalars, but one is {}", toString(*each.type));
    }
  }
  return {sharedDType(call), {rangeLength(call)}};
}

Results constant(const BodyCall& call) {
  const std::optional<TensorData> data = constantOf(call.op.getAttributes());
  if (!data) fail("it needs exactly one value");
  return {call.builder.constant(*data)};
}

}  // namespace

void addShapes(Registry& registry) {
  constexpr Trait kView = Trait::KeepsElements | Trait::Exact;
  registry.add({.name = "Shape", .traits = Trait::ReadsShape, .meta = shapeOf});
  registry.add({.name = "Size", .traits = Trait::ReadsShape, .meta = sizeOfTensor});
  registry.add(
      {.name = "Identity", .traits = kView | Trait::Structural, .meta = [](const MetaCall& call) {
         return tracking(call.type(0), tracked(call, 0));
       }});
  registry.add(
      {.name = "Reshape", .operands = {In("shape").ints()}, .traits = kView, .meta = reshaped});
  registry.add({.name = "Flatten", .traits = kView, .meta = flattened});
  registry.add(
      {.name = "Squeeze", .operands = {In("axes").axes()}, .traits = kView, .meta = squeezed});
  registry.add({.name = "Unsqueeze",
                .operands = {In("axes").as(Kind::ResultAxes)},
                .traits = kView,
                .meta = unsqueezed});
  registry.add({.name = "Expand",
                .operands = {In("shape").ints()},
                .traits = Trait::Broadcasts | Trait::Exact,
                .meta = expanded});
  registry.add({.name = "ConstantOfShape",
                .operands = {In("input").ints()},
                .traits = Trait::Exact,
                .meta = constantOfShape});
  registry.add({.name = "Range", .meta = range});
  // A file's Constant is read as a constant value. The operator remains only inside a function,
  // where it stands for an attribute of the caller.
  registry.add(
      {.name = "Constant",
       .attributes = {unread("sparse_value"), unread("value_string"), unread("value_strings")},
       .body = constant});
}

}  // namespace nom::repr::rows
