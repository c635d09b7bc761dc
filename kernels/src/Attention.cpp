#include "Attention.h"

#include <cmath>

#include "Strides.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Builder.h"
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
    return {shape[1],
            shape[2],
            shape[3],
            {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3]}};
  const std::int64_t heads = op.getInt(count);
  return {heads, shape[1], shape[2] / heads, {shape[1] * shape[2], shape[2] / heads, shape[2]}};
}

constexpr std::array kPermNames{"perm_q", "perm_k", "perm_v", "perm_y"};

template <typename Item>
std::vector<Item> permuted(const std::vector<Item>& items, const repr::NeuralNetOperator& op,
                           std::size_t which) {
  std::vector<Item> result;
  for (const std::int64_t axis : op.getInts(kPermNames[which]))
    result.push_back(items[static_cast<std::size_t>(axis)]);
  return result;
}

Type formType(const repr::MetaCall& call) {
  const auto operand = [&](std::size_t index) {
    if (!call.type(index).hasRank() || call.type(index).rank() != 4)
      fail("it takes a rank of 4, but got {}", toString(call.type(index)));
    Dims dims = permuted(call.type(index).dims(), call.op, index);
    if (index > 0) dims[1] = dims[1] * call.op.getInt("group");
    return Type(DType::Float32, std::move(dims));
  };
  const auto applied = [&](const repr::OpDef& def, const Type& a, const Type& b) {
    const std::array<repr::Operand, 2> operands{{{&a}, {&b}}};
    return def.meta({call.op, operands});
  };
  static const repr::OpDef &kProduct = repr::operatorNamed("MatMul"),
                           &kSum = repr::operatorNamed("Add");
  Type scores = applied(kProduct, operand(0), operand(1));
  if (call.has(attention::kMask)) scores = applied(kSum, scores, call.type(attention::kMask));
  return {DType::Float32, permuted(applied(kProduct, scores, operand(2)).dims(), call.op, 3)};
}

std::vector<repr::NodeRef> formBody(const repr::BodyCall& call) {
  repr::Builder& b = call.builder;
  const auto operand = [&](std::size_t index) {
    const repr::Val x =
        b.op("Transpose", {call.operands[index]}, {{"perm", call.op.getInts(kPermNames[index])}});
    const std::int64_t group = index > 0 ? call.op.getInt("group") : 1;
    if (group == 1) return x;
    repr::Ints sources(static_cast<std::size_t>(*x.type().dims()[1].constant() * group));
    for (std::int64_t head = 0; std::int64_t& source : sources) source = head++ / group;
    return b.op("Gather", {x, b.ints(sources)}, {{"axis", 1}});
  };
  repr::Val scores = b.op("MatMul", {operand(0), operand(1)}) * call.op.getFloat("scale");
  if (call.operands.size() > attention::kMask) scores = scores + call.operands[attention::kMask];
  repr::Val weights = b.op("Softmax", {scores});
  if (call.op.getInt("clears_nan") != 0)
    weights = b.op("Where", {b.op("IsNaN", {weights}), weights.number(0), weights});
  return {b.op("Transpose", {b.op("MatMul", {weights, operand(2)})},
               {{"perm", call.op.getInts("perm_y")}})};
}

void addMask(AttentionSizes& sizes, const Shape& shape) {
  const Shape strides = broadcastStrides(shape, contiguousStrides(shape), Shape(4));
  sizes.mask = {strides[0], strides[1], strides[2]};
  sizes.maskLength = shape.empty() ? 1 : shape.back();
}

std::optional<AttentionSizes> sizesOfForm(KernelCall& call) {
  const Shape result = call.resultShape();
  std::array<Shape, 4> shapes, strides;
  for (std::size_t index = 0; index < 3; ++index) {
    shapes[index] = permuted(call.inputs[index]->shape(), call.op, index);
    strides[index] = permuted(contiguousStrides(call.inputs[index]->shape()), call.op, index);
  }
  auto& [q, k, v, y] = shapes;
  y = strides[3] = Shape(4);
  for (std::size_t axis = 0; const std::int64_t from : call.op.getInts("perm_y")) {
    y[static_cast<std::size_t>(from)] = result[axis];
    strides[3][static_cast<std::size_t>(from)] = contiguousStrides(result)[axis];
    ++axis;
  }
  const auto firstOf = [&](std::size_t index, std::size_t row) {
    return AttentionSizes::Strides{strides[index][0], strides[index][1], strides[index][row]};
  };
  if (y != Shape{q[0], q[1], q[2], v[3]} || k[0] != q[0] || v[0] != q[0] || k[1] != v[1] ||
      k[1] == 0 || k[3] != v[2])
    return std::nullopt;
  AttentionSizes sizes{.batch = q[0],
                       .heads = q[1],
                       .group = q[1] / k[1],
                       .queries = q[2],
                       .keys = k[3],
                       .size = q[3],
                       .valueSize = v[3],
                       .q = firstOf(0, 2),
                       .k = firstOf(1, 3),
                       .v = firstOf(2, 2),
                       .y = firstOf(3, 2),
                       .mask = {},
                       .maskLength = k[3],
                       .past = 0,
                       .left = -1,
                       .right = -1,
                       .keyStep = strides[1][2],
                       .scale = static_cast<float>(call.op.getFloat("scale")),
                       .softcap = 0,
                       .zeros = call.op.getInt("clears_nan") != 0 || k[3] == 0
                                    ? AttentionSizes::kAllSuchRows
                                    : AttentionSizes::kNoRows};
  if (call.has(attention::kMask)) addMask(sizes, call.inputs[attention::kMask]->shape());
  return sizes.maskLength == sizes.keys ? std::optional(sizes) : std::nullopt;
}

}  // namespace

const repr::OpDef& attentionForm() {
  static const std::shared_ptr<const repr::OpDef> kForm = [] {
    using repr::AttributeKind;
    repr::OpDef def{.name = "prim::Attend",
                    .operands = {"q", "k", "v", "mask"},
                    .attributes = {{"scale", AttributeKind::Float},
                                   {"group", AttributeKind::Int},
                                   {"clears_nan", AttributeKind::Int}},
                    .types = repr::OpDef::Types::Floating,
                    .meta = formType,
                    .body = formBody};
    def.operands.back().count = repr::OperandDef::Count::Optional;
    for (const char* perm : kPermNames) def.attributes.push_back({perm, AttributeKind::IntList});
    return repr::defineOperator(std::move(def));
  }();
  return *kForm;
}

bool hasAttentionStep(repr::NodeRef op) {
  using namespace repr;
  if (nn::isOperator(op, attentionForm())) return true;
  if (!nn::isOperator(op, "Attention") || op->getOutDegree() > 3) return false;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const auto typeOf = [&](std::size_t index) {
    const NodeRef operand = nn::getInput(op, index);
    return operand && !nn::isAbsent(operand) ? nn::getType(operand).dtype()
                                             : nn::getType(nn::getInput(op, 0)).dtype();
  };
  const DType type = typeOf(attention::kQ), mask = typeOf(attention::kMask);
  const bool wantsDouble =
      data.hasAttribute("softmax_precision") &&
      data.getInt("softmax_precision") == static_cast<std::int64_t>(DType::Float64);
  return (type == DType::Float32 || isHalf(type)) && typeOf(attention::kV) == type &&
         (mask == type || mask == DType::Bool) && !wantsDouble;
}

std::optional<AttentionSizes> attentionSizesOf(KernelCall& call) {
  using namespace attention;
  if (&call.op.getDef() == &attentionForm()) return sizesOfForm(call);
  const repr::NeuralNetOperator& op = call.op;
  const Heads y = headsOf(call.resultShape(), op, "q_num_heads"),
              q = headsOf(call.inputs[kQ]->shape(), op, "q_num_heads"),
              k = headsOf(call.inputs[kK]->shape(), op, "kv_num_heads"),
              v = headsOf(call.inputs[kV]->shape(), op, "kv_num_heads");
  const std::int64_t past = call.has(kPastKey) ? call.inputs[kPastKey]->shape()[2] : 0;
  AttentionSizes sizes{.batch = call.inputs[kQ]->shape()[0],
                       .heads = q.count,
                       .group = q.count / std::max<std::int64_t>(k.count, 1),
                       .queries = q.rows,
                       .keys = past + k.rows,
                       .size = q.size,
                       .valueSize = v.size,
                       .q = q.strides,
                       .k = k.strides,
                       .v = v.strides,
                       .y = y.strides,
                       .mask = {},
                       .maskLength = past + k.rows,
                       .past = past,
                       .left = op.getInt("left_window_size"),
                       .right = op.getInt("is_causal") != 0 ? 0 : op.getInt("right_window_size"),
                       .keyStep = 1,
                       .scale = op.hasAttribute("scale")
                                    ? static_cast<float>(op.getFloat("scale"))
                                    : 1 / std::sqrt(static_cast<float>(q.size)),
                       .softcap = static_cast<float>(op.getFloat("softcap")),
                       .zeros = AttentionSizes::kRowsThatSeeNothing};
  // No sum with a position can overflow then.
  for (long long* reach : {&sizes.left, &sizes.right}) *reach = std::min(*reach, 1LL << 60);
  if (call.has(kMask)) addMask(sizes, call.inputs[kMask]->shape());
  return sizes.group > 0 ? std::optional(sizes) : std::nullopt;
}

AttentionSizes::Strides stridesOfCache(const AttentionSizes& sizes, std::int64_t size) {
  return {sizes.heads / std::max(sizes.group, 1LL) * sizes.keys * size, sizes.keys * size, size};
}

}  // namespace nom::kernels
