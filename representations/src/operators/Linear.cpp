// Matrix products, and the layers around them.
#include "Bodies.h"

namespace nom::repr::rows {
namespace {

void checkInnerSizes(const MetaCall& call, const Dim& left, const Dim& right) {
  if (left.isConstant() && right.isConstant() && left != right) {
    fail("cannot multiply {} by {}", toString(call.type(0)), toString(call.type(1)));
  }
}

Type matMul(const MetaCall& call) {
  if (!call.type(0).hasRank() || !call.type(1).hasRank()) return Type(sharedDType(call));
  const Dims &a = dimsOf(call, 0, 1), &b = dimsOf(call, 1, 1);
  checkInnerSizes(call, a.back(), b[b.size() == 1 ? 0 : b.size() - 2]);
  const auto batchOf = [](const Dims& dims) {
    return dims.size() > 2 ? Dims(dims.begin(), dims.end() - 2) : Dims();
  };
  Dims dims = broadcastDims(batchOf(a), batchOf(b));
  if (a.size() > 1) dims.push_back(a[a.size() - 2]);
  if (b.size() > 1) dims.push_back(b.back());
  return {sharedDType(call), std::move(dims)};
}

/// From this opset on, a Gemm's A may have any rank. B stays a matrix.
constexpr int kGemmOfAnyRank = 29;

int gemmOpset(const MetaCall& call) {
  return call.type(0).hasRank() && call.type(0).rank() != 2 ? kGemmOfAnyRank : 0;
}

Type gemm(const MetaCall& call) {
  const bool takesAnyRank = call.opset >= kGemmOfAnyRank;
  if (takesAnyRank && !call.type(0).hasRank()) return Type(sharedDType(call));
  const auto factor = [&](std::size_t index, const char* transposed) {
    Dims dims = call.type(index).hasRank() ? dimsOf(call, index, 1) : Dims(2);
    if (dims.size() != 2 && (index == 1 || !takesAnyRank))
      fail("it multiplies matrices, but got {}", toString(call.type(index)));
    if (call.op.getInt(transposed) && dims.size() > 1) std::swap(dims.back(), dims.end()[-2]);
    return dims;
  };
  Dims dims = factor(0, "transA");
  const Dims b = factor(1, "transB");
  checkInnerSizes(call, std::exchange(dims.back(), b[1]), b[0]);
  Type result(sharedDType(call), dims);
  if (call.has(2) && call.type(2).hasRank()) {
    const auto stays = [](const Dim& own, const Dim& widened) {
      return own != 1 || widened.constant().value_or(1) == 1;
    };
    if (!std::ranges::equal(dims, broadcastDims(dims, call.type(2).dims()), stays)) {
      fail("C is {}, which is larger than the product {}", toString(call.type(2)),
           toString(result));
    }
  }
  return result;
}

Results gemmBody(const BodyCall& call) {
  const auto factor = [&](std::size_t index, const char* transposed) {
    const Val x = operand(call, index);
    if (!call.op.getInt(transposed)) return x;
    const bool isMatrix = index == 1 || call.builder.module().opset < kGemmOfAnyRank;
    Ints order = axisRange(0, isMatrix ? 2 : rankOf(x));
    if (order.size() > 1) std::swap(order.back(), order.end()[-2]);
    return transpose(x, std::move(order));
  };
  const auto scaled = [&](Val x, const char* scale) {
    return call.op.getFloat(scale) == 1 ? x : x * call.op.getFloat(scale);
  };
  const Val a = factor(0, "transA");
  const Val result = scaled(make("MatMul", a, {factor(1, "transB")}), "alpha");
  // As in BLAS, a C with beta = 0 is not read.
  if (!has(call, 2) || call.op.getFloat("beta") == 0) return {result};
  return {result + scaled(operand(call, 2), "beta")};
}

Type determinantType(const MetaCall& call) {
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  const Dims& dims = dimsOf(call, 0, 2);
  if (conflict(dims.back(), dims.end()[-2]))
    fail("{} holds no square matrices", toString(call.type(0)));
  return {call.type(0).dtype(), {dims.begin(), dims.end() - 2}};
}

}  // namespace

void addLinear(Registry& registry) {
  constexpr Trait kProduct = Trait::Multiplies | Trait::Broadcasts;
  registry.add({.name = "MatMul", .traits = kProduct, .meta = matMul});
  registry.add({.name = "Gemm",
                .traits = kProduct,
                .meta = gemm,
                .body = gemmBody,
                .leastOpset = gemmOpset,
                .usualRanks = {2}});
  registry.add({.name = "Det", .meta = determinantType, .usualRanks = {2}});
}

}  // namespace nom::repr::rows
