// Quantising, dequantising, and the products of quantised tensors.
#include "nomnigraph/Internal/Quantization.h"

#include <algorithm>

#include "Quantized.h"
#include "nomnigraph/Internal/Narrow.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::repr::rows {
namespace {

/// ONNX Runtime's two operators lack some of the attributes.
std::int64_t intOrZero(const NeuralNetOperator& op, const char* name) {
  return op.hasAttribute(name) ? op.getInt(name) : 0;
}

std::optional<DType> statedDType(const NeuralNetOperator& op, const char* name) {
  return intOrZero(op, name) == 0 ? std::nullopt : std::optional(dtypeAttribute(op, name));
}

/// Whether a scale or a zero point is known to serve the whole tensor.
bool isForAll(const Type& type) { return type.hasRank() && product(type.dims()) == 1; }

void checkGranularity(const MetaCall& call) {
  const std::int64_t block = intOrZero(call.op, "block_size");
  if (block < 0 || block > INT32_MAX) fail("its block_size cannot be {}", block);
  const Type &x = call.type(0), &scale = call.type(1);
  if (!scale.hasRank()) return;
  if (isForAll(scale) && (block == 0 || scale.rank() == 0)) return requireOneElement(call, 2);
  requireDims(call, 2, scale.dims());
  if (block == 0) rankedDims(call, 1, 1);
  if (!x.hasRank() || (block == 0 && !scale.staticShape())) return;
  Dims dims = x.dims();
  Dim& along = dims[wrapAxis(call.op.getInt("axis"), dims.size())];
  if (block == 0) return requireDims(call, 1, {along});
  along = floorDiv(along + (block - 1), block);
  requireDims(call, 1, dims);
}

/// A QuantizeLinear or a DequantizeLinear, with its operands.
struct Scaling {
  Scaling(Builder& builder, const NeuralNetOperator& node, std::span<const NodeRef> operands)
      : op(node),
        x(builder, operands[0]),
        scale(builder, operands[1]),
        zeroPoint(operands.size() > 2 ? Val(builder, operands[2]) : builder.absent()) {}
  Scaling(Builder& builder, NodeRef node)
      : Scaling(builder, *nn::get<NeuralNetOperator>(node), nn::getInputs(node)) {}

  /// The scale or the zero point in this type, made to broadcast against `x`.
  Val spread(Val values, DType dtype) const {
    if (nn::isAbsent(values)) return values;
    values = cast(values, dtype);
    if (knownRank(scale) == 0 || (isForAll(scale.type()) && intOrZero(op, "block_size") == 0))
      return single(values);
    Builder& builder = x.builder();
    const std::size_t rank = knownRank(x), axis = wrapAxis(op.getInt("axis"), rank);
    if (const std::int64_t block = intOrZero(op, "block_size"); block > 0)
      return take(values, positions(x, axis) / builder.integer(block),
                  static_cast<std::int64_t>(axis));
    // A Reshape refuses a size that differs, where a broadcast might not.
    const Val size = scale.type().staticShape() ? extent(x, axis) : extent(scale, 0);
    return reshape(values, {size, builder.ints(Ints(rank - 1 - axis, 1))});
  }

  /// Of a QuantizeLinear: how many steps each element is from the zero point, before rounding.
  Val steps() const {
    const DType own = isFloating(knownDType(scale)) ? knownDType(scale) : DType::Float32;
    const DType precision = statedDType(op, "precision").value_or(own);
    return widened(cast(x, precision) / spread(scale, precision));
  }

  /// Of a DequantizeLinear: what quantised elements stand for.
  Val restored(Val elements) const {
    const DType wide = knownDType(scale) == DType::Float64 ? DType::Float64 : DType::Float32;
    const Val floats = cast(elements, wide);
    const Val steps = nn::isAbsent(zeroPoint) ? floats : floats - spread(zeroPoint, wide);
    return cast(steps * spread(scale, wide),
                statedDType(op, "output_dtype").value_or(knownDType(scale)));
  }

  const NeuralNetOperator& op;
  Val x, scale, zeroPoint;
};

bool isWhole(DType dtype) { return isIntegral(dtype) || isNarrowInteger(dtype); }

Results quantize(const BodyCall& call) {
  const Scaling q(call.builder, call.op, call.operands);
  const DType dtype = has(call, 2) ? knownDType(q.zeroPoint)
                                   : statedDType(call.op, "output_dtype").value_or(DType::UInt8);
  Val steps = q.steps();
  if (isWhole(dtype)) return {fromSteps(steps, q.spread(q.zeroPoint, knownDType(steps)), dtype)};
  // The zero point of a float8 is always 0, and adding it would turn -0 into 0.
  if (has(call, 2) && bitsOf(dtype) < 8) steps = steps + q.spread(q.zeroPoint, knownDType(steps));
  return {
      make("Cast", steps, {},
           {{"to", static_cast<std::int64_t>(dtype)}, {"saturate", call.op.getInt("saturate")}})};
}

Results dequantize(const BodyCall& call) {
  return {Scaling(call.builder, call.op, call.operands).restored(operand(call, 0))};
}

/// The two halves of a pair, and the steps that the first does not saturate, before it rounds.
struct Pair {
  Pair(Builder& builder, NodeRef dequantized)
      : second(builder, nn::getProducer(dequantized)),
        first(builder, nn::getProducer(second.x)),
        steps(first.steps()),
        low(steps),
        high(steps) {
    const auto [least, most] = rangeOf(knownDType(second.x));
    low = steps.number(least);
    high = steps.number(most);
    if (nn::isAbsent(first.zeroPoint)) return;
    const Val zero = first.spread(first.zeroPoint, knownDType(steps));
    low = low - zero;
    high = high - zero;
  }

  Scaling second, first;
  Val steps, low, high;
};

Type dynamicType(const MetaCall& call) {
  if (call.result == 0) return call.type(0).withDType(DType::UInt8);
  return {call.result == 1 ? DType::Float32 : DType::UInt8, {}};
}

Results dynamicQuantize(const BodyCall& call) {
  const Val x = cast(operand(call, 0), DType::Float32), zero = x.number(0);
  const auto extreme = [&](const char* reduction, const char* ofTwo) {
    // The two reductions along the rows share one kernel.
    const bool hasRows = x.type().hasRank() && x.type().rank() > 0;
    const Val rows = hasRows ? make(reduction, x, {call.builder.ints({-1})}) : x;
    return make(ofTwo, make(reduction, rows, {}, {{"keepdims", 0}}), {zero});
  };
  const Val most = single(extreme("ReduceMax", "Max")), least = single(extreme("ReduceMin", "Min"));
  const Val scale = choose(make("Equal", most, {least}), x.number(1), (most - least) / 255);
  const Val zeroPoint = fromSteps(-least / scale, call.builder.absent(), DType::UInt8);
  return {fromSteps(x / scale, zeroPoint, DType::UInt8), scale, zeroPoint};
}

Type integerProductType(const MetaCall& call) {
  for (const std::size_t factor : {0U, 1U}) {
    requireBytes(call, factor, factor + 2);
    requireFitsFactor(call, factor + 2, factor, factor == 0);
  }
  return typeAs("MatMul", call, {0, 1}).withDType(DType::Int32);
}

/// The operands of QLinearMatMul and QLinearConv.
enum QLinearOperand : std::uint8_t {
  kIn,
  kInScale,
  kInZero,
  kBy,
  kByScale,
  kByZero,
  kOutScale,
  kOutZero,
  kOffset
};

Type qLinearProductType(const MetaCall& call) {
  for (const std::size_t factor : {kIn, kBy}) {
    for (const std::size_t after : {1U, 2U})
      requireFitsFactor(call, factor + after, factor, factor == kIn);
    if (!isNarrow(call.type(factor).dtype())) requireBytes(call, factor, factor + 2);
  }
  requireOneElement(call, kOutScale);
  requireOneElement(call, kOutZero);
  return typeAs("MatMul", call, {kIn, kBy}).withDType(call.type(kOutZero).dtype());
}

Val ofRows(Val values) {
  return isForAll(values.type())  ? single(values)
         : knownRank(values) == 1 ? unsqueeze(values, {1})
                                  : values;
}

Val requantized(Val sums, Val scale, const BodyCall& call) {
  const Val steps =
      cast(sums, DType::Float32) * (scale / single(cast(operand(call, kOutScale), DType::Float32)));
  const DType dtype = knownDType(operand(call, kOutZero));
  return isWhole(dtype) ? fromSteps(steps, single(operand(call, kOutZero)), dtype)
                        : cast(steps, dtype);
}

Results qLinearProduct(const BodyCall& call) {
  const Val a = operand(call, kIn), b = operand(call, kBy), aZero = operand(call, kInZero),
            bZero = operand(call, kByZero);
  const Val sums = isIntegral(knownDType(a)) && isIntegral(knownDType(b))
                       ? make("MatMulInteger", a, {b, aZero, bZero})
                       : make("MatMul", toSteps(a, ofRows(aZero)), {toSteps(b, bZero)});
  return {requantized(sums, productScale(operand(call, kInScale), operand(call, kByScale)), call)};
}

/// Throws unless the operand has one element, or one for each map of a convolution.
void requireFitsMaps(const MetaCall& call, std::size_t index, const Type& result) {
  if (!call.has(index) || isForAll(call.type(index)) || !result.hasRank()) return;
  requireDims(call, index, {result.dims()[1]});
}

Type integerConvType(const MetaCall& call) {
  requireBytes(call, 0, 2);
  requireBytes(call, 1, 3);
  const Type result = typeAs("Conv", call, {0, 1});
  requireOneElement(call, 2);
  requireFitsMaps(call, 3, result);
  return result.withDType(DType::Int32);
}

Type qLinearConvType(const MetaCall& call) {
  requireBytes(call, kIn, kInZero);
  requireBytes(call, kBy, kByZero);
  const Type result = typeAs("Conv", call, {kIn, kBy, kOffset});
  for (const std::size_t index : {kInScale, kInZero, kOutScale, kOutZero})
    requireOneElement(call, index);
  for (const std::size_t index : {kByScale, kByZero}) requireFitsMaps(call, index, result);
  return result.withDType(call.type(kOutZero).dtype());
}

/// In float32, whose sums of these integers are exact up to 2^24, and far finer than a step beyond.
Results qLinearConv(const BodyCall& call) {
  const std::size_t rank = knownRank(operand(call, kBy));
  const auto alongMaps = [&](Val values, std::size_t after) {
    return isForAll(values.type())
               ? single(values)
               : unsqueeze(values, axisRange(1, static_cast<std::int64_t>(1 + after)));
  };
  const Val x = toSteps(operand(call, kIn), single(operand(call, kInZero)));
  const Val w = toSteps(operand(call, kBy), alongMaps(operand(call, kByZero), rank - 1));
  const Val bias =
      has(call, kOffset) ? cast(operand(call, kOffset), DType::Float32) : call.builder.absent();
  const Val scale = single(operand(call, kInScale)) * alongMaps(operand(call, kByScale), rank - 2);
  return {requantized(make("Conv", x, {w, bias}, call.op.getAttributes()),
                      cast(scale, DType::Float32), call)};
}

}  // namespace

Type quantizedType(const MetaCall& call) {
  checkGranularity(call);
  const std::optional<DType> stated = statedDType(call.op, "output_dtype");
  const DType dtype = call.has(2) ? call.type(2).dtype() : stated.value_or(DType::UInt8);
  if (dtype == DType::Unknown) return call.type(0).withDType(stated.value_or(dtype));
  if (stated && stated != dtype)
    fail("its output_dtype is {}, but its zero point is {}", toString(*stated), toString(dtype));
  if (!isNarrow(dtype) && (!isIntegral(dtype) || bitsOf(dtype) > 32))
    fail("it cannot quantise to {}", toString(dtype));
  return call.type(0).withDType(dtype);
}

Type dequantizedType(const MetaCall& call) {
  checkGranularity(call);
  return call.type(0).withDType(
      statedDType(call.op, "output_dtype").value_or(call.type(1).dtype()));
}

void requireBytes(const MetaCall& call, std::size_t index, std::size_t zeroPoint) {
  const DType dtype = call.type(index).dtype(),
              other = call.has(zeroPoint) ? call.type(zeroPoint).dtype() : dtype;
  if (dtype == DType::Unknown) return;
  const std::string& name = call.op.getDef().operandAt(index)->name;
  if (dtype != DType::Int8 && dtype != DType::UInt8)
    fail("its operand '{}' cannot be {}", name, toString(dtype));
  if (other != DType::Unknown && other != dtype)
    fail("its operand '{}' is {}, but the zero point of that is {}", name, toString(dtype),
         toString(other));
}

void requireFitsFactor(const MetaCall& call, std::size_t index, std::size_t factor, bool byRows) {
  if (!call.has(index) || !call.type(index).hasRank() || !call.type(factor).hasRank()) return;
  const Type& given = call.type(index);
  if (given.rank() <= 1 && !conflict(product(given.dims()), 1)) return;
  Dims dims = call.type(factor).dims();
  if (dims.size() < 2) return requireDims(call, index, {1});
  if (given.rank() == 1) return requireDims(call, index, {dims.end()[byRows ? -2 : -1]});
  dims.end()[byRows ? -1 : -2] = 1;
  const auto fits = [](const Dim& own, const Dim& wanted) {
    return own == 1 || !conflict(own, wanted);
  };
  if (given.rank() > dims.size() ||
      !std::equal(given.dims().rbegin(), given.dims().rend(), dims.rbegin(), fits))
    requireDims(call, index, dims);
}

Val productScale(Val rows, Val columns) {
  return ofRows(cast(rows, DType::Float32)) *
         cast(isForAll(columns.type()) ? single(columns) : columns, DType::Float32);
}

Val fromSteps(Val steps, Val zeroPoint, DType dtype) {
  // A float32 does not hold the ends of an int32.
  Val whole = make("Round", bitsOf(dtype) > 16 ? cast(steps, DType::Float64) : steps);
  if (!nn::isAbsent(zeroPoint)) whole = whole + cast(zeroPoint, knownDType(whole));
  const auto [least, most] = rangeOf(dtype);
  return cast(bounded(whole, whole.number(least), whole.number(most)), dtype);
}

Val toSteps(Val x, Val zeroPoint) {
  const Val floats = cast(x, DType::Float32);
  return nn::isAbsent(zeroPoint) ? floats : floats - cast(zeroPoint, DType::Float32);
}

void addQuantization(Registry& registry) {
  registry.add({.name = "QuantizeLinear",
                .operands = {setting("y_scale"), setting("y_zero_point")},
                .attributes = {{"output_dtype", Kind::DType}, {"precision", Kind::DType}},
                .traits = Trait::Quantizes,
                .meta = quantizedType,
                .body = quantize});
  registry.add({.name = "DequantizeLinear",
                .operands = {setting("x_scale"), setting("x_zero_point")},
                .attributes = {{"output_dtype", Kind::DType}},
                .traits = Trait::Dequantizes | Trait::Exact,
                .meta = dequantizedType,
                .body = dequantize});
  registry.add({.name = "DynamicQuantizeLinear",
                .traits = Trait::Quantizes,
                .meta = dynamicType,
                .body = dynamicQuantize});
  registry.add({.name = "MatMulInteger",
                .operands = {setting("a_zero_point"), setting("b_zero_point")},
                .meta = integerProductType});
  const std::vector windows{autoPad(), redundant("kernel_shape")};
  registry.add({.name = "ConvInteger",
                .operands = {setting("x_zero_point"), setting("w_zero_point")},
                .attributes = windows,
                .meta = integerConvType});
  const auto scales = [](const char* first, const char* second) -> std::vector<OperandDef> {
    return {In(first).untrained(), In(second).untrained(), setting("y_scale"),
            setting("y_zero_point")};
  };
  registry.add({.name = "QLinearMatMul",
                .operands = scales("a_scale", "b_scale"),
                .traits = Trait::Quantizes,
                .meta = qLinearProductType,
                .body = qLinearProduct});
  registry.add({.name = "QLinearConv",
                .operands = scales("x_scale", "w_scale"),
                .attributes = windows,
                .traits = Trait::Quantizes,
                .meta = qLinearConvType,
                .body = qLinearConv});
}

}  // namespace nom::repr::rows

namespace nom::repr {

Val slopeOfPair(Builder& builder, NodeRef dequantized) {
  const rows::Pair pair(builder, dequantized);
  const DType dtype = dtypeOf(pair.steps);
  const Val steps = rows::isWhole(dtypeOf(pair.second.x)) ? make("Round", pair.steps) : pair.steps;
  const Val saturates =
      make("Or", make("Less", steps, {pair.low}), {make("Greater", steps, {pair.high})});
  const Val ratio =
      pair.second.spread(pair.second.scale, dtype) / pair.first.spread(pair.first.scale, dtype);
  return cast(rows::choose(saturates, steps.number(0), ratio), dtypeOf(dequantized));
}

void removeRounding(NNModule& module) {
  Rewriter rw(module);
  rw.allowAnyType();
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op) || !nn::isOperator(op, "DequantizeLinear") ||
        !nn::isOperator(nn::getProducer(nn::getInput(op, 0)), "QuantizeLinear"))
      continue;
    rw.apply(op, [&](Edit& edit) {
      const rows::Pair pair(edit, nn::getOutput(op));
      // What rounds to an end of the range is still inside.
      const double margin = rows::isWhole(dtypeOf(pair.second.x)) ? 0.5 : 0;
      Val elements = rows::bounded(pair.steps, pair.low - margin, pair.high + margin);
      if (!nn::isAbsent(pair.first.zeroPoint))
        elements = elements + pair.first.spread(pair.first.zeroPoint, dtypeOf(elements));
      edit.replace(nn::getOutput(op), pair.second.restored(elements));
    });
  }
}

}  // namespace nom::repr
