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

Type gemm(const MetaCall& call) {
  const auto matrix = [&](std::size_t index, const char* transposed) {
    const Type& type = call.type(index);
    if (!type.hasRank()) return Dims(2);
    if (type.rank() != 2) fail("it multiplies matrices, but got {}", toString(type));
    return call.op.getInt(transposed) ? Dims{type.dims()[1], type.dims()[0]} : type.dims();
  };
  const Dims a = matrix(0, "transA"), b = matrix(1, "transB");
  checkInnerSizes(call, a[1], b[0]);
  Type result(sharedDType(call), {a[0], b[1]});
  if (call.has(2) && call.type(2).hasRank()) {
    const Dims widened = broadcastDims(result.dims(), call.type(2).dims());
    const auto grows = [&](std::size_t axis) {
      return result.dims()[axis] == 1 && widened[axis].constant().value_or(1) != 1;
    };
    if (widened.size() > 2 || grows(0) || grows(1)) {
      fail("C is {}, which is larger than the product {}", toString(call.type(2)),
           toString(result));
    }
  }
  return result;
}

Results gemmBody(const BodyCall& call) {
  const auto matrix = [&](std::size_t index, const char* transposed) {
    const Val x = operand(call, index);
    return call.op.getInt(transposed) ? make("Transpose", x, {}, {{"perm", Ints{1, 0}}}) : x;
  };
  const auto scaled = [&](Val x, const char* factor) {
    return call.op.getFloat(factor) == 1 ? x : x * call.op.getFloat(factor);
  };
  const Val a = matrix(0, "transA");
  const Val result = scaled(make("MatMul", a, {matrix(1, "transB")}), "alpha");
  // As in BLAS, a C with beta = 0 is not read.
  if (!has(call, 2) || call.op.getFloat("beta") == 0) return {result};
  return {result + scaled(operand(call, 2), "beta")};
}

Type dropout(const MetaCall& call) {
  requireOneElement(call, 1);
  requireOneElement(call, 2);
  return call.result == 0 ? likeFirst(call) : call.type(0).withDType(DType::Bool);
}

/// Before opset 10 it never dropped anything, and its mask had the type of its data. ONNX leaves
/// the mask's values open; ONNX Runtime gives zeros.
Results oldDropout(const BodyCall& call) {
  const Val x = operand(call, 0);
  if (call.resultCount == 1) return {x};
  return {x, make("Expand", x.number(0), {make("Shape", x)})};
}

}  // namespace

void addLinear(Table& table) {
  table.push_back(
      {.name = "MatMul", .operands = {"A", "B"}, .types = Types::Numeric, .meta = matMul});
  table.push_back({.name = "Gemm",
                   .operands = {"A", "B", In("C").optionalSince(11)},
                   .attributes = {floatAttr("alpha", 1), floatAttr("beta", 1), intAttr("transA", 0),
                                  intAttr("transB", 0)},
                   .types = Types::Numeric,
                   .meta = gemm,
                   .body = gemmBody});
  table.push_back(
      {.name = "Dropout",
       .since = 10,
       .operands = {"data", In("ratio").optional().free().as(Kind::Float).attributeBefore(12),
                    In("training_mode").condition().optional().since(12)},
       .attributes = {optionalAttr("seed", Kind::Int, 12)},
       .maxResults = 2,
       .traits = Trait::Random,
       .meta = dropout});
  table.push_back({.name = "Dropout",
                   .until = 9,
                   .operands = {"data"},
                   .attributes = {floatAttr("ratio", 0.5F)},
                   .maxResults = 2,
                   .types = Types::Floating,
                   .meta = likeFirst,
                   .body = oldDropout});
}

}  // namespace nom::repr::rows
