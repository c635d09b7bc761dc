// ONNX Runtime's quantised operators.
#include <bit>

#include "Contrib.h"
#include "Quantized.h"

namespace nom::repr::rows {
namespace {

/// The same as ONNX's operator of this name, with the types that came to that later.
OpDef asStandard(const char* name, const char* scale, const char* zeroPoint, Trait traits,
                 Type (*meta)(const MetaCall&)) {
  return {.name = name,
          .operands = {"x", setting(scale).free(), omissible(setting(zeroPoint).free())},
          .attributes = {{"axis", Kind::Axis, std::int64_t{1}}},
          .traits = traits,
          .meta = meta,
          .body = [name](const BodyCall& call) {
            return call.builder.ops(1, operatorNamed(name), call.operands, call.op.getAttributes());
          }};
}

/// What the operand at `index` stands for, by the scale and the zero point that follow it.
Val restored(const BodyCall& call, std::size_t index) {
  const Val zeroPoint =
      has(call, index + 2) ? single(operand(call, index + 2)) : call.builder.absent();
  return toSteps(operand(call, index), zeroPoint) * single(operand(call, index + 1));
}

/// Quantises to the type of the first operand, by the scale at `index` and the zero point after it.
Val storedAgain(Val y, const BodyCall& call, std::size_t index) {
  const Val zeroPoint =
      has(call, index + 1) ? single(operand(call, index + 1)) : call.builder.absent();
  return fromSteps(y / single(operand(call, index)), zeroPoint, knownDType(operand(call, 0)));
}

OperandDef scaleOperand(const char* name) { return In(name).free().untrained(); }

OpDef quantizedPointwise(const char* name, const char* plain) {
  return {.name = name,
          .operands = {"A", scaleOperand("A_scale"), omissible("A_zero_point"), "B",
                       scaleOperand("B_scale"), omissible("B_zero_point"),
                       setting("C_scale").free(), omissible(setting("C_zero_point"))},
          .types = Types::Integral,
          .traits = Trait::Quantizes,
          .meta =
              [](const MetaCall& call) {
                requireBytes(call, 0, 2);
                for (const std::size_t index : {1U, 2U, 4U, 5U, 6U, 7U})
                  requireOneElement(call, index);
                return typeAs("Max", call, {0, 3});
              },
          .body =
              [plain](const BodyCall& call) {
                const Val a = restored(call, 0);
                return Results{storedAgain(make(plain, a, {restored(call, 3)}), call, 6)};
              }};
}

Ints pooledAxes(const NeuralNetOperator& op, std::int64_t rank) {
  return op.getInt("channels_last") != 0 ? axisRange(1, rank - 1) : axisRange(2, rank);
}

Type quantizedPoolType(const MetaCall& call) {
  requireBytes(call, 0, 2);
  for (const std::size_t index : {1U, 2U, 3U, 4U}) requireOneElement(call, index);
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = dimsOf(call, 0, 3);
  for (const std::int64_t axis : pooledAxes(call.op, std::ssize(dims)))
    dims[static_cast<std::size_t>(axis)] = 1;
  return {call.type(0).dtype(), std::move(dims)};
}

Results quantizedPool(const BodyCall& call) {
  const Val x = restored(call, 0);
  return {storedAgain(make("ReduceMean", x, {call.builder.ints(pooledAxes(call.op, rankOf(x)))}),
                      call, 3)};
}

/// The type of a product that has its bias at `bias`, and the element type of the operand `like`.
Type floatProductType(const MetaCall& call, std::size_t bias, std::size_t like) {
  if (call.type(1).hasRank()) requireDims(call, bias, {dimsOf(call, 1, 1).back()});
  return typeAs("MatMul", call, {0, 1}).withDType(call.type(like).dtype());
}

Val scaledSums(Val sums, Val scale, Val bias, DType dtype) {
  const Val y = cast(sums, DType::Float32) * scale;
  return cast(nn::isAbsent(bias) ? y : y + cast(bias, DType::Float32), dtype);
}

Type integerToFloatType(const MetaCall& call) {
  for (const std::size_t factor : {0U, 1U}) {
    requireBytes(call, factor, factor + 4);
    for (const std::size_t after : {2U, 4U})
      requireFitsFactor(call, factor + after, factor, factor == 0);
  }
  return floatProductType(call, 6, 2);
}

Results integerToFloat(const BodyCall& call) {
  const Val sums = make("MatMulInteger", operand(call, 0),
                        {operand(call, 1), optionalOperand(call, 4), optionalOperand(call, 5)});
  return {scaledSums(sums, productScale(operand(call, 2), operand(call, 3)),
                     optionalOperand(call, 6), knownDType(operand(call, 2)))};
}

Type dynamicProductType(const MetaCall& call) {
  requireBytes(call, 1, 3);
  for (const std::size_t index : {2U, 3U}) requireFitsFactor(call, index, 1, false);
  return floatProductType(call, 4, 0);
}

Results dynamicProduct(const BodyCall& call) {
  Builder& builder = call.builder;
  const Results a =
      builder.ops(3, "DynamicQuantizeLinear", {cast(operand(call, 0), DType::Float32)});
  const Val sums =
      make("MatMulInteger", {builder, a[0]}, {operand(call, 1), a[2], optionalOperand(call, 3)});
  return {scaledSums(sums, productScale({builder, a[1]}, operand(call, 2)),
                     optionalOperand(call, 4), knownDType(operand(call, 0)))};
}

enum NBitsOperand : std::uint8_t {
  kActivationsIn,
  kCodes,
  kBlockScales,
  kBlockZeros,
  kGroupIndices,
  kColumnBias
};

/// The weights of a MatMulNBits: each of `columns` has `blocks` of `block` codes.
struct CodeBlocks {
  explicit CodeBlocks(const NeuralNetOperator& op)
      : depth(boundedInt(op, "K")),
        columns(boundedInt(op, "N")),
        block(boundedInt(op, "block_size", 16)),
        bits(op.getInt("bits")),
        blocks((depth + block - 1) / block) {
    if (bits != 2 && bits != 4 && bits != 8) fail("its bits must be 2, 4 or 8, but are {}", bits);
    if (!std::has_single_bit(static_cast<std::uint64_t>(block)))
      fail("its block_size must be a power of 2, but is {}", block);
  }

  /// The first `count` codes of each column, as floats. The first is in the lowest bits of a byte.
  Val unpacked(Val bytes, std::int64_t count) const {
    Builder& builder = bytes.builder();
    std::vector<std::uint8_t> shifts;
    for (std::int64_t shift = 0; shift < 8; shift += bits)
      shifts.push_back(static_cast<std::uint8_t>(shift));
    const Val shifted =
        make("BitShift", reshape(bytes, {builder.ints({columns, -1, 1})}),
             {builder.constant(TensorData::of(shifts))}, {{"direction", std::string("RIGHT")}});
    const Val codes =
        bits == 8 ? shifted
                  : make("Mod", shifted, {builder.integer(std::int64_t{1} << bits, DType::UInt8)});
    return cast(partOf(reshape(codes, {builder.ints({columns, -1})}), 1, builder.ints({0}),
                       builder.ints({count})),
                DType::Float32);
  }

  std::int64_t depth, columns, block, bits, blocks;
};

Type nBitsType(const MetaCall& call) {
  const CodeBlocks weights(call.op);
  const auto requireCount = [&](std::size_t index, std::int64_t each) {
    if (call.has(index) && call.type(index).hasRank() &&
        conflict(product(call.type(index).dims()), Dim(weights.columns) * each))
      requireDims(call, index, {weights.columns, each});
  };
  if (const DType codes = call.type(kCodes).dtype();
      codes != DType::UInt8 && codes != DType::Unknown)
    fail("its operand 'B' cannot be {}", toString(codes));
  requireCount(kCodes, weights.blocks * weights.block * weights.bits / 8);
  requireCount(kBlockScales, weights.blocks);
  if (call.has(kBlockZeros) && call.type(kBlockZeros).dtype() != DType::Unknown)
    requireCount(kBlockZeros, call.type(kBlockZeros).dtype() == DType::UInt8
                                  ? (weights.blocks * weights.bits + 7) / 8
                                  : weights.blocks);
  requireDims(call, kColumnBias, {weights.columns});
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = dimsOf(call, 0, 1);
  dims.back() = weights.depth;
  requireDims(call, 0, dims);
  dims.back() = weights.columns;
  return {sharedDType(call), std::move(dims)};
}

/// At `accuracy_level=4` ONNX Runtime may also quantise the activations. This never does.
Results nBitsProduct(const BodyCall& call) {
  Builder& builder = call.builder;
  const CodeBlocks weights(call.op);
  const auto byBlocks = [&](Val x) {
    return reshape(x, {builder.ints({weights.columns, weights.blocks, -1})});
  };
  const Val codes =
      byBlocks(weights.unpacked(operand(call, kCodes), weights.blocks * weights.block));
  Val zeros = codes.number(static_cast<double>(1 << (weights.bits - 1)));
  if (has(call, kBlockZeros)) {
    const Val given = operand(call, kBlockZeros);
    zeros = byBlocks(knownDType(given) == DType::UInt8 ? weights.unpacked(given, weights.blocks)
                                                       : cast(given, DType::Float32));
  }
  const Val a = widened(operand(call, kActivationsIn));
  const Val floats =
      cast(codes - zeros, knownDType(a)) * byBlocks(widened(operand(call, kBlockScales)));
  const Val columns = partOf(reshape(floats, {builder.ints({weights.columns, -1})}), 1,
                             builder.ints({0}), builder.ints({weights.depth}));
  const Val y = make("MatMul", a, {transpose(columns, {1, 0})});
  return {cast(has(call, kColumnBias) ? y + widened(operand(call, kColumnBias)) : y,
               knownDType(operand(call, kActivationsIn)))};
}

}  // namespace

void addContribQuantized(Registry& registry) {
  addContribOperator(registry, asStandard("QuantizeLinear", "y_scale", "y_zero_point",
                                          Trait::Quantizes, quantizedType));
  addContribOperator(registry, asStandard("DequantizeLinear", "x_scale", "x_zero_point",
                                          Trait::Dequantizes, dequantizedType));
  addContribOperator(registry, quantizedPointwise("QLinearAdd", "Add"));
  addContribOperator(registry, quantizedPointwise("QLinearMul", "Mul"));
  addContribOperator(registry,
                     {.name = "QLinearGlobalAveragePool",
                      .operands = {"X", setting("x_scale").free(), setting("x_zero_point"),
                                   setting("y_scale").free(), setting("y_zero_point")},
                      .attributes = {intAttribute("channels_last", 0)},
                      .types = Types::Integral,
                      .traits = Trait::Quantizes,
                      .meta = quantizedPoolType,
                      .body = quantizedPool});
  const auto zeroPoint = [](const char* name) { return omissible(In(name).free()); };
  addContribOperator(registry,
                     {.name = "MatMulIntegerToFloat",
                      .operands = {In("A").free(), In("B").free(), In("a_scale").untrained(),
                                   In("b_scale").untrained(), zeroPoint("a_zero_point"),
                                   zeroPoint("b_zero_point"), omissible("bias")},
                      .types = Types::Floating,
                      .meta = integerToFloatType,
                      .body = integerToFloat});
  addContribOperator(registry, {.name = "DynamicQuantizeMatMul",
                                .operands = {"A", In("B").free(), In("b_scale").untrained(),
                                             zeroPoint("b_zero_point"), omissible("bias")},
                                .types = Types::Floating,
                                .traits = Trait::Quantizes,
                                .meta = dynamicProductType,
                                .body = dynamicProduct});
  addContribOperator(registry,
                     {.name = "MatMulNBits",
                      .operands = {"A", In("B").free(), In("scales").untrained(),
                                   omissible(In("zero_points").free().untrained()),
                                   unreadOperand("g_idx"), omissible("bias")},
                      .attributes = {requiredInt("K"), requiredInt("N"), requiredInt("block_size"),
                                     intAttribute("bits", 4), intAttribute("accuracy_level", 0),
                                     only("weight_prepacked", 0)},
                      .types = Types::Floating,
                      .meta = nBitsType,
                      .body = nBitsProduct});
}

}  // namespace nom::repr::rows
