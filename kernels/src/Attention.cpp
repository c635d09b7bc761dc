#include "Attention.h"

#include <cmath>

#include "Strides.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {
namespace {

struct Heads {
  std::int64_t count, rows, size;
  AttentionSizes::Strides strides;
};

/// An operand of rank 3 has its heads side by side.
Heads headsOf(const Shape& shape, const repr::NeuralNetOperator& op, const char* count) {
  if (shape.size() == 4)
    return {shape[1], shape[2], shape[3], {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3]}};
  const std::int64_t heads = op.getInt(count);
  return {heads, shape[1], shape[2] / heads, {shape[1] * shape[2], shape[2] / heads, shape[2]}};
}

}  // namespace

bool hasAttentionStep(repr::NodeRef op) {
  using namespace repr;
  if (!nn::isOperator(op, "Attention") || op->getOutDegree() > 3) return false;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const auto typeOf = [&](std::size_t index) {
    const NodeRef operand = nn::getInput(op, index);
    return operand && !nn::isAbsent(operand) ? nn::getType(operand).dtype() : nn::getType(nn::getInput(op, 0)).dtype();
  };
  const DType type = typeOf(attention::kQ), mask = typeOf(attention::kMask);
  const bool wantsDouble = data.hasAttribute("softmax_precision") &&
                           data.getInt("softmax_precision") == static_cast<std::int64_t>(DType::Float64);
  return (type == DType::Float32 || isHalf(type)) && typeOf(attention::kV) == type &&
         (mask == type || mask == DType::Bool) && !wantsDouble;
}

AttentionSizes attentionSizesOf(KernelCall& call) {
  using namespace attention;
  const repr::NeuralNetOperator& op = call.op;
  const Heads y = headsOf(call.resultShape(), op, "q_num_heads"),
              q = headsOf(call.inputs[kQ]->shape(), op, "q_num_heads"),
              k = headsOf(call.inputs[kK]->shape(), op, "kv_num_heads"),
              v = headsOf(call.inputs[kV]->shape(), op, "kv_num_heads");
  const std::int64_t past = call.has(kPastKey) ? call.inputs[kPastKey]->shape()[2] : 0;
  AttentionSizes sizes{
      .batch = call.inputs[kQ]->shape()[0], .heads = q.count, .group = q.count / std::max<std::int64_t>(k.count, 1),
      .queries = q.rows, .keys = past + k.rows, .size = q.size, .valueSize = v.size,
      .q = q.strides, .k = k.strides, .v = v.strides, .y = y.strides, .mask = {},
      .maskLength = past + k.rows, .past = past, .left = op.getInt("left_window_size"),
      .right = op.getInt("is_causal") != 0 ? 0 : op.getInt("right_window_size"),
      .scale = op.hasAttribute("scale") ? static_cast<float>(op.getFloat("scale")) : 1 / std::sqrt(static_cast<float>(q.size)),
      .softcap = static_cast<float>(op.getFloat("softcap"))};
  // No sum with a position can overflow then.
  for (long long* reach : {&sizes.left, &sizes.right}) *reach = std::min(*reach, 1LL << 60);
  if (call.has(kMask)) {
    const Shape& shape = call.inputs[kMask]->shape();
    const Shape strides = broadcastStrides(shape, contiguousStrides(shape), Shape(4));
    sizes.mask = {strides[0], strides[1], strides[2]};
    sizes.maskLength = shape.back();
  }
  return sizes;
}

AttentionSizes::Strides stridesOfCache(const AttentionSizes& sizes, std::int64_t size) {
  return {sizes.heads / std::max(sizes.group, 1LL) * sizes.keys * size, sizes.keys * size, size};
}

}  // namespace nom::kernels
