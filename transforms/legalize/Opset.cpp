#include "nomnigraph/Transformations/Opset.h"

#include <algorithm>
#include <ranges>

#include "Lowerings.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Opsets.h"
#include "nomnigraph/Internal/Schemas.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// The types that hold every value of `dtype`. Integers stay integers, so they wrap as before.
std::vector<DType> widerThan(DType dtype) {
  if (isHalf(dtype)) return {DType::Float32};
  if (!isComputable(dtype) || isFloating(dtype) || sizeOf(dtype) == 8) return {};
  if (sizeOf(dtype) == 4) return {DType::Int64};
  return {DType::Int32, DType::Int64};
}

/// The extreme of no elements is at the far end of its type's range, which is the narrow type's.
NodeRef withinRangeOf(DType narrow, NodeRef op, Val wide) {
  const bool isMax = nn::isOperator(op, "ReduceMax");
  if ((!isMax && !nn::isOperator(op, "ReduceMin")) || isFloating(narrow) ||
      elementCount(nn::getType(nn::getInput(op, 0)).staticShape().value_or(Shape{0})) > 0)
    return wide;
  const bool isSigned = narrow == DType::Int8 || narrow == DType::Int16 || narrow == DType::Int32;
  const std::int64_t end =
      narrow == DType::Bool ? 2 : std::int64_t{1} << (bitsOf(narrow) - (isSigned ? 1 : 0));
  const NodeRef limit = wide.builder().integer(!isMax ? end - 1 : isSigned ? -end : 0, wide);
  return make("Where", make(isMax ? "Greater" : "Less", wide, {limit}), {wide, limit});
}

/// The results of `op`, computed in `wide` wherever it has `narrow`; none if the opset objects.
std::vector<NodeRef> widened(Edit& edit, NodeRef op, int opset, DType narrow, DType wide) try {
  const std::size_t earlier = edit.created().size();
  std::vector<NodeRef> operands = nn::getInputs(op);
  for (NodeRef& operand : operands) {
    if (dtypeOf(operand) == narrow) operand = edit.cast(operand, wide);
  }
  std::vector<NodeRef> results = edit.ops(op->getOutDegree(), nn::getDef(op), operands,
                                          nn::get<NeuralNetOperator>(op)->getAttributes());
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (dtypeOf(nn::getOutput(op, index)) == narrow)
      results[index] = edit.cast(withinRangeOf(narrow, op, {edit, results[index]}), narrow);
  }
  const std::vector<NodeRef> created = edit.created();
  const auto breaks = [&](NodeRef node) {
    return nn::is<NeuralNetOperator>(node) && !whyTypesBreak(node, opset).empty();
  };
  if (std::ranges::any_of(created | std::views::drop(earlier), breaks)) results.clear();
  return results;
} catch (const Error&) {
  return {};
}

void widen(Edit& edit, NodeRef op, int opset) {
  const OpDef& def = nn::getDef(op);
  if (!def.isStandard() || !def.blocks.empty() || whyTypesBreak(op, opset).empty()) return;
  for (const NodeRef operand : nn::getInputs(op)) {
    for (const DType wide : widerThan(dtypeOf(operand))) {
      const std::vector<NodeRef> results = widened(edit, op, opset, dtypeOf(operand), wide);
      if (!results.empty()) return edit.replaceResults(op, results);
    }
  }
}

/// Up to opset 13 a BatchNormalization trains if it has more than one result, and has up to five.
bool trainsByItsResults(NodeRef op) {
  const Attributes& given = nn::get<NeuralNetOperator>(op)->getAttributes();
  return op->getOutDegree() > 1 && nn::isOperator(op, "BatchNormalization") &&
         std::ranges::count(given, "training_mode", &Attribute::name) == 0;
}

void respellTraining(Edit& edit, NodeRef op) {
  constexpr std::size_t kResults = 3;
  const std::vector<NodeRef> results = nn::getOutputs(op);
  const auto isUsed = [](NodeRef result) { return result->getOutDegree() > 0; };
  if (!trainsByItsResults(op) || std::ranges::any_of(results | std::views::drop(kResults), isUsed))
    return;
  Attributes attributes = nn::get<NeuralNetOperator>(op)->getAttributes();
  attributes.push_back({"training_mode", 1});
  const std::vector<NodeRef> made =
      edit.ops(kResults, nn::getDef(op), nn::getInputs(op), attributes);
  for (std::size_t index = 0; index < std::min(results.size(), kResults); ++index) {
    if (isUsed(results[index])) edit.replace(results[index], made[index]);
  }
}

}  // namespace

std::string whyNotCarriedOver(NodeRef op, int from, int to) {
  const OpDef& def = nn::getDef(op);
  if (!def.preserved.empty()) return fmt::format("its function is written for opset {}", from);
  if (def.has(Trait::Unknown) && def.domain().empty()) {
    const std::span<const Schema> versions = schemasOf(def);
    if (schemaAt(versions, from) == schemaAt(versions, to)) return "";
    return fmt::format("it is not known, and has another version in opset {}", to);
  }
  if (from != 0 && from < 14 && to >= 14 && trainsByItsResults(op))
    return "opset 14 changed how it trains";
  if (from == 24 && to > 24 && nn::isOperator(op, "Swish"))
    return "ONNX Runtime has it for opset 24 alone";
  return whyNotAtOpset(op, to);
}

Target opsetTarget(int opset) {
  return {.name = fmt::format("opset {}", opset),
          .objection = [opset](NodeRef op) { return whyNotAtOpset(op, opset); },
          .lowerings = {{"widen", [opset](Edit& edit, NodeRef op) { widen(edit, op, opset); }}},
          .judgesTypes = true};
}

void raiseOpset(Rewriter& rw, int opset) {
  const int from = rw.module().opset;
  if (opset == from) return;
  if (opset < from)
    fail("the model has opset {}, which can be raised but not lowered to {}", from, opset);
  if (opset > kNewestOpset)
    fail("opset {} is beyond the newest that is known, {}", opset, kNewestOpset);
  Target target = opsetTarget(opset);
  target.objection = [=](NodeRef op) { return whyNotCarriedOver(op, from, opset); };
  if (opset >= 14)
    target.lowerings.insert(target.lowerings.begin(), {"raise_opset", respellTraining});
  rw.runPass("raise_opset", [&](Rewriter& /*same*/) {
    rw.setOpset(opset);
    legalize(rw, target);
    rw.eraseUnusedFunctions();
  });
}

void changeOpset(Rewriter& rw, int opset) {
  constexpr int kLowest = 11;
  if (opset >= rw.module().opset) return raiseOpset(rw, opset);
  if (opset < kLowest) fail("a model can be lowered to opset {}, but not to {}", kLowest, opset);
  rw.runPass("lower_opset", [&](Rewriter& /*same*/) {
    const std::vector<Leftover> left = fitTo(rw, opset);
    if (!left.empty()) fail("the model does not fit opset {}:\n{}", opset, listOf(left));
  });
}

void raiseOpset(NNModule& module, int opset) {
  if (opset == module.opset) return;
  NNModule raised = module.copy();
  Rewriter rw(raised);
  raiseOpset(rw, opset);
  module = std::move(raised);
}

}  // namespace nom::transforms
