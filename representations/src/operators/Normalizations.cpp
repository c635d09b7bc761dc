// Layers that scale by statistics of their input.
#include "Rows.h"

namespace nom::repr::rows {
namespace {

AttributeDef epsilon() { return floatAttr("epsilon", 1e-5F); }
AttributeDef stashType() { return {"stash_type", Kind::DType, std::int64_t{1}}; }

/// The axes from the attribute `axis` to the last.
Val trailingAxes(const BodyCall& call) {
  const std::int64_t axis = call.op.getInt("axis");
  if (axis < 0 && axis >= -static_cast<std::int64_t>(kMaxRank)) {
    return call.builder.ints(axisRange(axis, 0));
  }
  const std::size_t rank = knownRank(operand(call, 0));
  return call.builder.ints(
      axisRange(static_cast<std::int64_t>(wrapAxis(axis, rank)), static_cast<std::int64_t>(rank)));
}

/// The input in the type of its statistics. A double stays one, as it does in ONNX Runtime.
Val stashed(const BodyCall& call) {
  const Val x = operand(call, 0);
  return knownDType(x) == DType::Float64 ? x : cast(x, dtypeAttribute(call.op, "stash_type"));
}

Val inverseRootMeanSquare(Val x, Val axes, const BodyCall& call) {
  return 1 / make("Sqrt", make("ReduceMean", x * x, {axes}) + call.op.getFloat("epsilon"));
}

Type layerNormType(const MetaCall& call) {
  if (call.result == 0) return likeFirst(call);
  const DType dtype = dtypeAttribute(call.op, "stash_type");
  if (!call.type(0).hasRank()) return Type(dtype);
  Dims dims = call.type(0).dims();
  for (std::size_t axis = wrapAxis(call.op.getInt("axis"), dims.size()); axis < dims.size();
       ++axis) {
    dims[axis] = 1;
  }
  return {dtype, std::move(dims)};
}

Results layerNorm(const BodyCall& call) {
  const Val x = stashed(call);
  const Val axes = trailingAxes(call);
  const Val mean = make("ReduceMean", x, {axes});
  const Val centred = x - mean;
  const Val inverse = inverseRootMeanSquare(centred, axes, call);
  Val y = cast(centred * inverse, operand(call, 0).type().dtype()) * operand(call, 1);
  if (has(call, 2)) y = y + operand(call, 2);
  if (call.resultCount == 1) return {y};
  const DType stash = dtypeAttribute(call.op, "stash_type");
  return {y, cast(mean, stash), cast(inverse, stash)};
}

Results rmsNorm(const BodyCall& call) {
  const Val x = stashed(call), scale = operand(call, 1);
  return {cast(x * inverseRootMeanSquare(x, trailingAxes(call), call), knownDType(scale)) * scale};
}

}  // namespace

void addNormalizations(Table& table) {
  table.push_back({.name = "LayerNormalization",
                   .since = 17,
                   .operands = {"X", "Scale", In("B").optional()},
                   .attributes = {axisAttr(-1), epsilon(), stashType()},
                   .maxResults = 3,
                   .types = Types::Floating,
                   .meta = layerNormType,
                   .body = layerNorm});
  table.push_back(
      {.name = "RMSNormalization",
       .since = 23,
       .operands = {"X", In("scale").free()},
       .attributes = {axisAttr(-1), epsilon(), stashType()},
       .types = Types::Floating,
       .meta = [](const MetaCall& call) { return call.type(0).withDType(call.type(1).dtype()); },
       .body = rmsNorm});
  table.push_back(
      {.name = "BatchNormalization",
       .since = 9,
       .operands = {"X", In("scale").free(), In("B").free(), In("input_mean").free(),
                    In("input_var").free()},
       .attributes = {epsilon(), floatAttr("momentum", 0.9F), intAttr("training_mode", 0, 14)},
       .maxResults = 5,
       .types = Types::Floating,
       .meta = [](const MetaCall& call) {
         return call.result == 0 ? likeFirst(call) : call.type(3);
       }});
  table.push_back({.name = "InstanceNormalization",
                   .operands = {"input", "scale", "B"},
                   .attributes = {epsilon()},
                   .types = Types::Floating,
                   .meta = likeFirst});
  table.push_back({.name = "GroupNormalization",
                   .since = 21,
                   .operands = {"X", "scale", "bias"},
                   .attributes = {requiredAttr("num_groups", Kind::Int), epsilon(), stashType()},
                   .types = Types::Floating,
                   .meta = likeFirst});
  table.push_back({.name = "LpNormalization",
                   .operands = {"input"},
                   .attributes = {axisAttr(-1), intAttr("p", 2)},
                   .types = Types::Floating,
                   .meta = likeFirst});
  table.push_back({.name = "LRN",
                   .operands = {"X"},
                   .attributes = {requiredAttr("size", Kind::Int), floatAttr("alpha", 1e-4F),
                                  floatAttr("beta", 0.75F), floatAttr("bias", 1)},
                   .types = Types::Floating,
                   .meta = likeFirst});
}

}  // namespace nom::repr::rows
