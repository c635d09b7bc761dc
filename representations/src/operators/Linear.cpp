// Matrix products, and the layers and losses around them.
#include "Rows.h"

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
  return call.result == 0 ? likeFirst(call) : call.type(0).withDType(DType::Bool);
}

void addLosses(Table& table) {
  const std::vector attributes{optionalAttr("ignore_index", Kind::Int),
                               stringAttr("reduction", "mean")};
  table.push_back({.name = "NegativeLogLikelihoodLoss",
                   .since = 12,
                   .operands = {"input", In("target").index(), In("weight").optional()},
                   .attributes = attributes,
                   .meta = dtypeOfFirst});
  table.push_back({.name = "SoftmaxCrossEntropyLoss",
                   .since = 12,
                   .operands = {"scores", In("labels").index(), In("weights").optional()},
                   .attributes = attributes,
                   .maxResults = 2,
                   .meta = dtypeOfFirst});
}

void addAttention(Table& table) {
  table.push_back(
      {.name = "Attention",
       .since = 23,
       .operands = {"Q", "K", In("V").free(), In("attn_mask").optional().free(),
                    In("past_key").optional(), In("past_value").optional().free(),
                    In("nonpad_kv_seqlen").index().optional().since(24)},
       .attributes = {intAttr("is_causal", 0), optionalAttr("kv_num_heads", Kind::Int),
                      optionalAttr("q_num_heads", Kind::Int), intAttr("qk_matmul_output_mode", 0),
                      optionalAttr("scale", Kind::Float), floatAttr("softcap", 0),
                      optionalAttr("softmax_precision", Kind::DType)},
       .maxResults = 4,
       .meta = [](const MetaCall& call) { return call.result == 0 ? rankOfFirst(call) : Type(); }});
  table.push_back(
      {.name = "RotaryEmbedding",
       .since = 23,
       .operands = {"X", "cos_cache", "sin_cache", In("position_ids").index().optional()},
       .attributes = {intAttr("interleaved", 0), optionalAttr("num_heads", Kind::Int),
                      intAttr("rotary_embedding_dim", 0)},
       .meta = likeFirst});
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
  table.push_back({.name = "Einsum",
                   .since = 12,
                   .operands = {In("inputs").variadic()},
                   .attributes = {requiredAttr("equation", Kind::String)},
                   .meta = dtypeOfFirst});
  table.push_back(
      {.name = "Dropout",
       .since = 10,  // before, its mask had the type of its data
       .operands = {"data", In("ratio").optional().free().as(Kind::Float).attributeBefore(12),
                    In("training_mode").condition().optional().since(12)},
       .attributes = {optionalAttr("seed", Kind::Int, 12)},
       .maxResults = 2,
       .traits = Trait::Random,
       .meta = dropout});
  addLosses(table);
  addAttention(table);
}

}  // namespace nom::repr::rows
