// Layers that scale by statistics of their input.
#include "Bodies.h"

namespace nom::repr::rows {
namespace {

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

struct Standardized {
  Val value, mean, inverseDeviation;
};

/// With a mean of 0 and a variance of 1 over `axes`. A mean is off by a rounding, which is all that
/// is left of a row of equal numbers, and a small epsilon would blow it up. So what the centred
/// values still have of a mean is taken off too, in the same pass that sums their squares.
Standardized standardize(Val x, Val axes, const BodyCall& call) {
  const Val mean = make("ReduceMean", x, {axes}), centred = x - mean;
  const Val rest = make("ReduceMean", centred, {axes});
  const Val variance = make("Relu", make("ReduceMean", centred * centred, {axes}) - rest * rest);
  const Val inverse = 1 / make("Sqrt", variance + call.op.getFloat("epsilon"));
  return {(centred - rest) * inverse, mean + rest, inverse};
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
  const auto [normal, mean, inverse] = standardize(x, trailingAxes(call), call);
  Val y = cast(normal, operand(call, 0).type().dtype()) * operand(call, 1);
  if (has(call, 2)) y = y + operand(call, 2);
  if (call.resultCount == 1) return {y};
  const DType stash = dtypeAttribute(call.op, "stash_type");
  return {y, cast(mean, stash), cast(inverse, stash)};
}

Results rmsNorm(const BodyCall& call) {
  const Val x = stashed(call), scale = operand(call, 1);
  const Val meanSquare = make("ReduceMean", x * x, {trailingAxes(call)});
  const Val inverse = 1 / make("Sqrt", meanSquare + call.op.getFloat("epsilon"));
  return {cast(x * inverse, knownDType(scale)) * scale};
}

/// Statistics or weights that start at the channel axis of `x`, made to broadcast against it.
Val alongChannels(Val values, Val x) {
  return unsqueeze(cast(values, knownDType(x)), axisRange(rankOf(values), rankOf(x) - 1));
}

/// Over the axes from 2 on.
Val standardized(Val x, const BodyCall& call) {
  return standardize(x, call.builder.ints(axisRange(2, rankOf(x))), call).value;
}

/// Before opset 9, `spatial=0` keeps statistics for each pixel of each channel.
bool isPerPixel(const NeuralNetOperator& op) {
  return op.hasAttribute("spatial") && op.getInt("spatial") == 0;
}

Type batchNormType(const MetaCall& call) {
  if (call.type(0).hasRank()) {
    const Dims& x = dimsOf(call, 0, 1);
    const Dims each = x.size() == 1
                          ? Dims{1}
                          : Dims(x.begin() + 1, isPerPixel(call.op) ? x.end() : x.begin() + 2);
    for (std::size_t index = 1; index < call.operands.size(); ++index)
      requireDims(call, index, each);
  }
  return call.result == 0 ? likeFirst(call) : call.type(3);
}

Results batchNorm(const BodyCall& call) {
  const Val x = widened(operand(call, 0));
  const DType wide = knownDType(x);
  const Val oldMean = cast(operand(call, 3), wide), oldVariance = cast(operand(call, 4), wide);
  // Before opset 14, asking for the statistics is what made it train.
  const bool trains = call.resultCount > 1 || (call.op.hasAttribute("training_mode") &&
                                               call.op.getInt("training_mode") != 0);
  Val mean = oldMean, variance = oldVariance;
  if (trains) {
    Ints axes = axisRange(2, isPerPixel(call.op) ? 2 : rankOf(x));
    axes.insert(axes.begin(), 0);
    const auto average = [&](Val values) {
      return make("ReduceMean", values, {call.builder.ints(axes)},
                  {{"keepdims", rankOf(x) == 1 ? 1 : 0}});
    };
    mean = average(x);
    const Val centred = x - alongChannels(mean, x);
    variance = average(centred * centred);
  }
  const Val inverse = 1 / make("Sqrt", variance + call.op.getFloat("epsilon"));
  const Val factor = inverse * cast(operand(call, 1), wide);
  const Val y =
      (x - alongChannels(mean, x)) * alongChannels(factor, x) + alongChannels(operand(call, 2), x);
  Results results{cast(y, knownDType(operand(call, 0)))};
  if (call.resultCount == 1) return results;
  const double momentum = call.op.getFloat("momentum");
  // The last is called saved_var, but ONNX Runtime gives the inverse deviation there.
  for (const Val each : {oldMean * momentum + mean * (1 - momentum),
                         oldVariance * momentum + variance * (1 - momentum), mean, inverse}) {
    results.push_back(cast(each, knownDType(operand(call, 3))));
  }
  return results;
}

Type instanceNormType(const MetaCall& call) {
  if (!call.type(0).hasRank()) return likeFirst(call);
  for (const std::size_t index : {1U, 2U}) requireDims(call, index, {dimsOf(call, 0, 3)[1]});
  return likeFirst(call);
}

Val scaledAndShifted(Val x, const BodyCall& call) {
  const Val y = x * alongChannels(operand(call, 1), x) + alongChannels(operand(call, 2), x);
  return cast(y, knownDType(operand(call, 0)));
}

Results instanceNorm(const BodyCall& call) {
  return {scaledAndShifted(standardized(widened(operand(call, 0)), call), call)};
}

/// Before opset 21, scale and bias were given for each group rather than for each channel.
template <bool kPerGroup>
Type groupNormType(const MetaCall& call) {
  const Dim channels = call.type(0).hasRank() ? dimsOf(call, 0, 2)[1] : Dim();
  const Dim groups = call.op.getInt("num_groups");
  evenShare(channels, groups, "groups");
  for (const std::size_t index : {1U, 2U})
    requireDims(call, index, {kPerGroup ? groups : channels});
  return likeFirst(call);
}

template <bool kPerGroup>
Results groupNorm(const BodyCall& call) {
  const Val x = widened(operand(call, 0)),
            groups = call.builder.ints({call.op.getInt("num_groups")});
  const std::vector<NodeRef> whole = extents(x, 0, knownRank(x));
  std::vector<NodeRef> split{extent(x, 0), groups, extent(x, 1) / groups};
  split.insert(split.end(), whole.begin() + 2, whole.end());
  const Val y = standardized(reshape(x, split), call);
  return {kPerGroup ? reshape(scaledAndShifted(y, call), whole)
                    : scaledAndShifted(reshape(y, whole), call)};
}

Type lpNormType(const MetaCall& call) {
  const std::int64_t p = call.op.getInt("p");
  if (p != 1 && p != 2) fail("its p must be 1 or 2, but is {}", p);
  return likeFirst(call);
}

Results lpNorm(const BodyCall& call) {
  const Val x = widened(operand(call, 0)), axes = call.builder.ints({call.op.getInt("axis")});
  const Val norm = make(call.op.getInt("p") == 1 ? "ReduceL1" : "ReduceL2", x, {axes});
  // A vector of zeros stays one.
  const Val divisor = make("Where", make("Equal", norm, {x.number(0)}), {x.number(1), norm});
  return {cast(x / divisor, knownDType(operand(call, 0)))};
}

Results meanVarianceNorm(const BodyCall& call) {
  const Val x = widened(operand(call, 0)), axes = call.builder.ints(call.op.getInts("axes"));
  // As in `standardize`, the second mean takes off what the first has lost.
  const Val rough = x - make("ReduceMean", x, {axes}),
            centred = rough - make("ReduceMean", rough, {axes});
  const Val deviation = make("Sqrt", make("ReduceMean", centred * centred, {axes}));
  return {cast(centred / (deviation + call.op.getFloat("epsilon")), knownDType(operand(call, 0)))};
}

Type lrnType(const MetaCall& call) {
  if (call.type(0).hasRank()) dimsOf(call, 0, 2);
  const std::int64_t size = call.op.getInt("size");
  if (size < 1 || size > INT32_MAX) fail("its size cannot be {}", size);
  return likeFirst(call);
}

Results lrn(const BodyCall& call) {
  const Val x = widened(operand(call, 0));
  // The channels become the first axis of an image, and a pool averages along it.
  const std::int64_t size = call.op.getInt("size");
  const std::size_t count = knownRank(x) - 1;
  Ints kernel(count, 1), pads(2 * count, 0);
  kernel[0] = size;
  pads[0] = (size - 1) / 2;
  pads[count] = size / 2;
  const Val pooled = make("AveragePool", unsqueeze(x * x, {1}), {},
                          {{"kernel_shape", kernel}, {"pads", pads}, {"count_include_pad", 1}});
  const Val base = make("Squeeze", pooled, {call.builder.ints({1})}) * call.op.getFloat("alpha") +
                   call.op.getFloat("bias");
  return {cast(x / make("Pow", base, {x.number(call.op.getFloat("beta"))}),
               knownDType(operand(call, 0)))};
}

}  // namespace

void addNormalizations(Registry& registry) {
  const auto add = [&](OpDef def) {
    def.traits = def.traits | Trait::Normalizes;
    registry.add(std::move(def));
  };
  add({.name = "LayerNormalization",
       .traits = Trait::Broadcasts,
       .meta = layerNormType,
       .body = layerNorm});
  add({.name = "RMSNormalization",
       .traits = Trait::Broadcasts,
       .meta = [](const MetaCall& call) { return call.type(0).withDType(call.type(1).dtype()); },
       .body = rmsNorm});
  add({.name = "BatchNormalization",
       .since = 9,
       .operands = {In("input_mean").untrained(), In("input_var").untrained()},
       .meta = batchNormType,
       .body = batchNorm});
  add({.name = "BatchNormalization",
       .until = 8,
       .operands = {In("mean").untrained(), In("var").untrained()},
       .meta = batchNormType,
       .body = batchNorm});
  add({.name = "GroupNormalization",
       .since = 21,
       .meta = groupNormType<false>,
       .body = groupNorm<false>});
  add({.name = "GroupNormalization",
       .until = 20,
       .meta = groupNormType<true>,
       .body = groupNorm<true>});
  add({.name = "InstanceNormalization", .meta = instanceNormType, .body = instanceNorm});
  registry.add({.name = "LpNormalization", .meta = lpNormType, .body = lpNorm});
  registry.add({.name = "MeanVarianceNormalization",
                .meta = likeFirst,
                .body = meanVarianceNorm,
                .usualRanks = {4}});
  registry.add({.name = "LRN", .meta = lrnType, .body = lrn});
}

}  // namespace nom::repr::rows
