// The dense forms: their types, the bodies that say what they mean, and the choice of their steps.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "Steps.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Builder.h"

namespace nom::kernels {
namespace {

using namespace repr;
using dense::permutation;

const OpDef& originalOf(const NeuralNetOperator& op) {
  return *findOperator(op.getDef().shortName());
}

Type transposed(const Type& type, const Ints* perm) {
  if (!perm || !type.hasRank()) return type;
  if (perm->size() != type.rank())
    fail("cannot transpose {} by {}", toString(type), nom::toString(*perm));
  Dims dims;
  dims.reserve(perm->size());
  for (const std::int64_t axis : *perm) dims.push_back(type.dims()[axis]);
  return {type.dtype(), std::move(dims)};
}

Type productType(const MetaCall& call) {
  const Type a = transposed(call.type(0), permutation(call.op, "perm_a")),
             b = transposed(call.type(1), permutation(call.op, "perm_b"));
  const std::array<Operand, 2> operands{{{&a}, {&b}}};
  return transposed(originalOf(call.op).meta({call.op, operands}), permutation(call.op, "perm_c"));
}

Type imageType(const MetaCall& call) {
  if (!call.type(0).hasRank()) return Type(call.type(0).dtype());
  const Ints first = toChannelsFirst(call.type(0).rank()), last = toChannelsLast(first.size());
  const Type image = transposed(call.type(0), call.op.getInt("channels_last") ? &first : nullptr);
  std::vector<Operand> operands{{&image}};
  if (call.has(1)) operands.push_back(call.operands[1]);
  if (call.has(kBiasOperand)) operands.push_back(call.operands[kBiasOperand]);
  return transposed(originalOf(call.op).meta({call.op, operands}), &last);
}

NodeRef transposed(const BodyCall& call, NodeRef value, const Ints* perm) {
  return perm ? call.builder.op("Transpose", {value}, {{"perm", *perm}}) : value;
}

std::vector<NodeRef> finishedBody(const BodyCall& call, NodeRef sums) {
  Val y(call.builder, sums);
  for (std::size_t index = kScaleOperand; index < call.operands.size(); ++index) {
    const NodeRef operand = call.operands[index];
    if (!nn::isAbsent(operand)) y = index == kScaleOperand ? y * operand : y + operand;
  }
  for (const auto& [bound, name] : {std::pair{"low", "Max"}, std::pair{"high", "Min"}}) {
    if (call.op.hasAttribute(bound))
      y = call.builder.op(name, {y, y.number(call.op.getFloat(bound))});
  }
  return {y};
}

std::vector<NodeRef> productBody(const BodyCall& call) {
  const NodeRef a = transposed(call, call.operands[0], permutation(call.op, "perm_a")),
                b = transposed(call, call.operands[1], permutation(call.op, "perm_b"));
  return finishedBody(
      call, transposed(call, call.builder.op("MatMul", {a, b}), permutation(call.op, "perm_c")));
}

std::vector<NodeRef> imageBody(const BodyCall& call) {
  const OpDef& original = originalOf(call.op);
  const Ints first = toChannelsFirst(nn::getType(call.operands[0]).rank()),
             last = toChannelsLast(first.size());
  std::vector<NodeRef> operands{
      transposed(call, call.operands[0], call.op.getInt("channels_last") ? &first : nullptr)};
  if (call.operands.size() > 1) operands.push_back(call.operands[1]);
  Attributes attributes = call.op.getAttributes();
  std::erase_if(attributes,
                [&](const Attribute& each) { return !original.findAttribute(each.name); });
  return finishedBody(
      call, transposed(call, call.builder.op(original, operands, std::move(attributes)), &last));
}

std::shared_ptr<const OpDef> defineDenseForm(const char* name) {
  const OpDef& original = operatorNamed(name);
  const bool isProduct = original.has(Trait::Multiplies);
  OpDef def{.name = "prim::" + original.name,
            .operands = {original.operands[0]},
            .attributes = original.attributes,
            .types = OpDef::Types::Floating,
            .meta = isProduct ? productType : imageType,
            .body = isProduct ? productBody : imageBody};
  def.attributes.push_back({"stands_for", AttributeKind::String, original.name});
  if (isProduct) {
    for (const char* perm : {"perm_a", "perm_b", "perm_c"})
      def.attributes.push_back({perm, AttributeKind::IntList});
  } else {
    def.attributes.push_back({"channels_last", AttributeKind::Int, std::int64_t{0}});
  }
  if (original.operands.size() > 1) {
    def.operands.push_back(original.operands[1]);
    for (const char* operand : {"scale", "bias", "residual"})
      def.operands.emplace_back(operand).count = OperandDef::Count::Optional;
    for (const char* bound : {"low", "high"})
      def.attributes.push_back({bound, AttributeKind::Float});
  }
  return defineOperator(std::move(def));
}

const std::vector<std::shared_ptr<const OpDef>>& denseForms() {
  static const std::vector kForms{
      defineDenseForm("MatMul"),        defineDenseForm("Conv"),
      defineDenseForm("ConvTranspose"), defineDenseForm("MaxPool"),
      defineDenseForm("AveragePool"),   defineDenseForm("GlobalAveragePool")};
  return kForms;
}

}  // namespace

const OpDef* denseFormOf(const OpDef& original) {
  for (const auto& form : denseForms()) {
    if (form->shortName() == original.name)
      return findOperator(original.name) == &original ? form.get() : nullptr;
  }
  return nullptr;
}

bool isDenseForm(const OpDef& def) {
  return def.isFunction() &&
         std::ranges::any_of(denseForms(), [&](const auto& form) { return form.get() == &def; });
}

Ints toChannelsLast(std::size_t rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return perm;
}

Ints toChannelsFirst(std::size_t rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return perm;
}

Backend::Step DenseSteps::prepare(NodeRef op) {
  const OpDef& def = nn::getDef(op);
  if (nn::isOperator(op, "MatMulInteger")) return dense::integerProductStep(op);
  if (hasRecurrenceStep(op)) return dense::recurrenceStep(op);
  if (hasAttentionStep(op)) return dense::attentionStep();
  if (hasNibbleStep(op)) return dense::nibbleProductStep(op);
  if (nn::isOperator(op, "MatMul") && isHalf(nn::getType(nn::getInput(op, 1)).dtype())) {
    return [step = dense::productStep(op, packed_)](KernelCall& call) {
      return isHalf(call.input(0).dtype()) && step(call);
    };
  }
  const bool isDense = isDenseForm(def);
  if (!isDense && !nn::isOperator(op, "MatMul") && !nn::isOperator(op, "Transpose")) return nullptr;
  const auto isFloat = [](NodeRef value) {
    return nn::isAbsent(value) || nn::getType(value).dtype() == DType::Float32;
  };
  if (!std::ranges::all_of(nn::getInputs(op), isFloat)) return nullptr;

  const OpDef& original = originalOf(*nn::get<NeuralNetOperator>(op));
  Backend::Step step = original.has(Trait::Multiplies) ? dense::productStep(op, packed_)
                       : !isDense                      ? dense::transposeStep()
                       : original.operands.size() > 1  ? dense::convolutionStep(op)
                                                       : dense::poolStep(op);
  // A file may state an element type that its operators do not give.
  return [step = std::move(step)](KernelCall& call) {
    return call.input(0).dtype() == DType::Float32 && step(call);
  };
}

bool DenseSteps::hasPacked(NodeRef op) const {
  const NodeRef weights = nn::getInput(op, 1);
  if (!weights || !nn::getConstant(weights)) return false;
  return nn::isOperator(op, "MatMulInteger") || hasNibbleStep(op) ||
         (isDenseForm(nn::getDef(op)) && nn::getDef(op).shortName() != "MatMul") ||
         (nn::getDef(op).shortName() == "MatMul" && packed_.contains(weights.id()) &&
          !permutation(*nn::get<NeuralNetOperator>(op), "perm_b"));
}

std::optional<dense::Finish> dense::finishOf(const KernelCall& call, const Shape& result) {
  Finish finish;
  for (const auto& [index, pointer] :
       {std::pair{kScaleOperand, &finish.scale}, std::pair{kBiasOperand, &finish.bias},
        std::pair{kResidualOperand, &finish.residual}}) {
    if (!call.has(index)) continue;
    const TensorData& operand = call.input(index);
    if (index == kResidualOperand ? operand.shape() != result : operand.size() != result.back())
      return std::nullopt;
    *pointer = floatsOf(operand);
  }
  if (call.op.hasAttribute("low")) finish.low = static_cast<float>(call.op.getFloat("low"));
  if (call.op.hasAttribute("high")) finish.high = static_cast<float>(call.op.getFloat("high"));
  return finish;
}

}  // namespace nom::kernels
