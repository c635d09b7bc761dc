// Operators that combine the elements along some axes.
#include "Bodies.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::repr::rows {
namespace {

Type withoutAxes(const MetaCall& call, DType dtype, const std::vector<bool>& reduced) {
  Dims dims;
  for (std::size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis]) {
      dims.push_back(call.type(0).dims()[axis]);
    } else if (call.op.getInt("keepdims") != 0) {
      dims.emplace_back(1);
    }
  }
  return {dtype, std::move(dims)};
}

Type reduce(const MetaCall& call) {
  const Type& data = call.type(0);
  const std::optional<Ints> axes = call.has(1) ? call.ints(1) : Ints();
  if (!data.hasRank() || !axes)
    return call.op.getInt("keepdims") ? rankOfFirst(call) : dtypeOfFirst(call);
  return withoutAxes(call, data.dtype(), reducedAxes(call.op, *axes, data.rank()));
}

Type argReduce(const MetaCall& call) {
  if (!call.type(0).hasRank()) return Type(DType::Int64);
  return withoutAxes(call, DType::Int64,
                     axisMask(Ints{call.op.getInt("axis")}, call.type(0).rank()));
}

Type cumSum(const MetaCall& call) {
  requireOneElement(call, 1);
  return likeFirst(call);
}

Type withTop(const MetaCall& call, const Dim& k) {
  const DType dtype = call.result == 0 ? call.type(0).dtype() : DType::Int64;
  if (!call.type(0).hasRank()) return Type(dtype);
  Dims dims = call.type(0).dims();
  Dim& size = dims[wrapAxis(call.op.getInt("axis"), dims.size())];
  if (k.constant().value_or(0) < 0 || (size - k).constant().value_or(0) < 0) {
    fail("cannot take {} of {} elements", toString(k), toString(size));
  }
  size = k;
  return {dtype, std::move(dims)};
}

Type topK(const MetaCall& call) {
  requireOneElement(call, 1);
  const std::optional<Dims> k = call.elements(1);
  return withTop(call, k ? k->front() : Dim());
}

Results oldTopK(const BodyCall& call) {
  const std::vector<NodeRef> operands{operand(call, 0), call.builder.ints({call.op.getInt("k")})};
  return call.builder.ops(2, operatorNamed("TopK"), operands, {{"axis", call.op.getInt("axis")}});
}

/// Reduces `x` over the axes of the reduction that is being expanded.
Val over(const char* name, Val x, const BodyCall& call, bool keepAlways = false) {
  const NodeRef axes = has(call, 1) ? call.operands[1] : NodeRef(call.builder.absent());
  return make(name, x, {axes},
              {{"keepdims", keepAlways ? 1 : call.op.getInt("keepdims")},
               {"noop_with_empty_axes", call.op.getInt("noop_with_empty_axes")}});
}

/// Computes in floating point what needs it, for integers too.
template <Val (*kFormula)(Val, const BodyCall&)>
Val inFloat(Val x, const BodyCall& call) {
  const DType dtype = knownDType(x);
  const DType wide = isHalf(dtype) ? DType::Float32 : isFloating(dtype) ? dtype : DType::Float64;
  return cast(kFormula(cast(x, wide), call), dtype);
}

Val l2(Val x, const BodyCall& call) { return make("Sqrt", over("ReduceSum", x * x, call)); }
Val logSum(Val x, const BodyCall& call) { return make("Log", over("ReduceSum", x, call)); }

/// The logarithm of a sum of exponentials whose largest is 1. Terms that are too small to change
/// the sum are all there is to its logarithm, so they are summed apart and what was lost is put
/// back.
Val logOfWeights(Val shifted, FunctionRef<Val(Val)> sum) {
  const Val weights = make("Exp", shifted), zero = shifted.number(0);
  const Val isLargest = make("Equal", shifted, {zero});
  const Val largest = sum(make("Where", isLargest, {weights, zero}));
  const Val others = sum(make("Where", isLargest, {zero, weights}));
  const Val total = largest + others, lost = (others - (total - largest)) / total;
  return make("Log", total) + make("Where", make("IsNaN", lost), {zero, lost});
}

Val logSumExp(Val x, const BodyCall& call) {
  // Shifting by an infinite maximum would turn an exact infinity into a NaN.
  const Val most = over("ReduceMax", x, call, true);
  const Val shift = make("Where", make("IsInf", most), {x.number(0), most});
  const Val logarithm =
      logOfWeights(x - shift, [&](Val each) { return over("ReduceSum", each, call); });
  return logarithm + over("ReduceMax", shift, call);
}

template <bool kLog>
Results softmax(const BodyCall& call) {
  const DType dtype = knownDType(operand(call, 0));
  const Val x = cast(operand(call, 0), isHalf(dtype) ? DType::Float32 : dtype);
  const Val axes = call.builder.ints({call.op.getInt("axis")});
  const Val shifted = x - make("ReduceMax", x, {axes});
  const auto sum = [&](Val each) { return make("ReduceSum", each, {axes}); };
  if (kLog) return {cast(shifted - logOfWeights(shifted, sum), dtype)};
  const Val weights = make("Exp", shifted);
  return {cast(weights / sum(weights), dtype)};
}

Results hardmax(const BodyCall& call) {
  const Val x = operand(call, 0);
  const std::size_t rank = knownRank(x), axis = wrapAxis(call.op.getInt("axis"), rank);
  const Val first = make("ArgMax", x, {}, {{"axis", call.op.getInt("axis")}});
  const Val places =
      unsqueeze(positions(x, axis), axisRange(1, static_cast<std::int64_t>(rank - axis)));
  return {cast(make("Equal", places, {first}), knownDType(x))};
}

Type alongItsAxis(const MetaCall& call) {
  if (call.type(0).hasRank()) wrapAxis(call.op.getInt("axis"), call.type(0).rank());
  return likeFirst(call);
}

/// Before opset 13 the axis cut the tensor into a matrix, whose rows were normalised.
Results softmaxOfRows(const BodyCall& call) {
  const Val x = operand(call, 0);
  const std::int64_t axis = call.op.getInt("axis");
  if (axis == -1 || (x.type().hasRank() && axis == rankOf(x) - 1))
    return {make(call.op.getName(), x)};
  const Val matrix = make("Flatten", x, {}, {{"axis", call.op.getInt("axis")}});
  const Val rows = make(call.op.getName(), matrix);
  return {make("Reshape", rows, {make("Shape", x)}, {{"allowzero", 1}})};
}

}  // namespace

void addReductions(Registry& registry) {
  const auto add = [&](const char* name, Val (*formula)(Val, const BodyCall&) = nullptr) {
    OpDef def{
        .name = name, .operands = {In("axes").axes()}, .traits = Trait::Reduces, .meta = reduce};
    if (formula)
      def.body = [=](const BodyCall& call) { return Results{formula(operand(call, 0), call)}; };
    registry.add(std::move(def));
  };
  for (const char* name : {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"})
    add(name);
  add("ReduceL1",
      [](Val x, const BodyCall& call) { return over("ReduceSum", make("Abs", x), call); });
  add("ReduceSumSquare",
      [](Val x, const BodyCall& call) { return over("ReduceSum", x * x, call); });
  add("ReduceL2", inFloat<l2>);
  add("ReduceLogSum", inFloat<logSum>);
  add("ReduceLogSumExp", inFloat<logSumExp>);

  registry.add({.name = "Softmax", .since = 13, .meta = likeFirst, .body = softmax<false>});
  registry.add({.name = "LogSoftmax", .since = 13, .meta = likeFirst, .body = softmax<true>});
  registry.add({.name = "Hardmax", .since = 13, .meta = alongItsAxis, .body = hardmax});
  for (const char* name : {"Softmax", "LogSoftmax", "Hardmax"})
    registry.add({.name = name, .until = 12, .meta = likeFirst, .body = softmaxOfRows});

  for (const char* name : {"ArgMax", "ArgMin"}) registry.add({.name = name, .meta = argReduce});
  for (const char* name : {"CumSum", "CumProd"})
    registry.add({.name = name, .operands = {In("axis").as(Kind::Axis)}, .meta = cumSum});
  registry.add({.name = "LogCumSumExp", .meta = alongItsAxis});
  registry.add(
      {.name = "TopK", .since = 10, .operands = {In("K").ints().label("k")}, .meta = topK});
  registry.add({.name = "TopK",
                .until = 9,
                .meta = [](const MetaCall& call) { return withTop(call, call.op.getInt("k")); },
                .body = oldTopK});
}

}  // namespace nom::repr::rows
