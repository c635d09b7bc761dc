// Lowering takes two rounds. In the first the module has the newest opset, so that a body may use
// any operator on its way. In the second it has the opset that it is to have, so that an operator
// can take an older meaning.
#include <algorithm>

#include "LoweringRules.h"
#include "Lowerings.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Single.h"
#include "nomnigraph/Transformations/Opset.h"
#include "optimize/BuiltInRules.h"
#include "optimize/Cleaning.h"
#include "optimize/Folding.h"
#include "optimize/Structure.h"

namespace nom::transforms {
namespace {

using namespace repr;

bool takesOlderMeaning(NodeRef op, int opset) {
  const OpDef& def = nn::getDef(op);
  const bool hasTwin = def.name == "Softmax" || def.name == "LogSoftmax" || def.name == "Hardmax" ||
                       def.name == "DFT";
  return hasTwin && def.isStandard() && def.since > opset && findOperator(def.name, opset);
}

bool hasUntypedBlock(NodeRef op) {
  const auto isUntyped = [](NodeRef value) { return dtypeOf(value) == DType::Unknown; };
  return std::ranges::any_of(nn::get<NeuralNetOperator>(op)->getBlocks(), [&](const auto& block) {
    return std::ranges::any_of(block->parameters(), isUntyped);
  });
}

/// What a schema does not tell.
std::string whyNotInOlder(NodeRef op, int from, int opset) {
  const OpDef& def = nn::getDef(op);
  if (def.isFunction() && def.preserved.empty()) {
    std::vector<Operand> operands;
    for (const NodeRef value : nn::getInputs(op)) operands.push_back({&nn::getType(value)});
    try {
      expandBody(*nn::get<NeuralNetOperator>(op), operands, op->getOutDegree(), opset);
    } catch (const Error& error) {
      return error.what();
    }
  }
  const NodeRef second = nn::getInput(op, 1);
  if (opset < 18 && nn::isOperator(op, "Split") && (!second || nn::isAbsent(second)))
    return "a Split without sizes may have parts of different sizes only from opset 18";
  if (opset < 13 &&
      (nn::isOperator(op, "QuantizeLinear") || nn::isOperator(op, "DequantizeLinear")) &&
      nn::getType(second).staticShape() != Shape())
    return "a scale for each channel needs opset 13";
  if (opset < 22 && from >= 22 && dropsLastWindow(op))
    return "a window that starts in the padding is left out only from opset 22";
  if (opset < 18 && from >= 18 && nn::isOperator(op, "MeanVarianceNormalization") &&
      nn::get<NeuralNetOperator>(op)->getAttributes().empty())
    return "ONNX's checker finds its default axes only from opset 18";
  return "";
}

std::vector<Lowering> builtInLowerings(const Objection& objection) {
  std::vector<Lowering> all = movementLowerings(objection);
  for (const auto& rule : rules::Access::rules(loweringRules())) {
    all.push_back({rule->info.name, [rule, objection](Edit& edit, NodeRef op) {
                     rewriteAt(*rule, edit, op);
                     for (const NodeRef node : rule->info.name.starts_with("swap_")
                                                   ? edit.created()
                                                   : std::vector<NodeRef>()) {
                       if (nn::is<NeuralNetOperator>(node) && !readsConstantsAlone(node) &&
                           !objection(node).empty())
                         throw Refusal(Refusal::Cause::Opset, "");
                     }
                   }});
  }
  std::ranges::move(arithmeticLowerings(), std::back_inserter(all));
  std::ranges::move(structureLowerings(), std::back_inserter(all));
  std::ranges::move(windowLowerings(), std::back_inserter(all));
  all.push_back(fourierLowering());
  return all;
}

}  // namespace

const rules::RuleSet& loweringRules() {
  static const rules::RuleSet kRules = rules::parseRules(kLoweringsText, "lowerings.rules");
  return kRules;
}

bool readsConstantsAlone(NodeRef op) {
  constexpr int kMostOperators = 32;
  std::vector<NodeRef> open{op};
  for (int count = 0; !open.empty() && count < kMostOperators; ++count) {
    const NodeRef next = open.back();
    open.pop_back();
    if (!nn::getDef(next).blocks.empty() ||
        nn::hasTrait(next, Trait::Random | Trait::Unknown | Trait::Dequantizes))
      return false;
    for (const NodeRef value : nn::getInputs(next)) {
      if (nn::hasProducer(value)) open.push_back(nn::getProducer(value));
      if (!nn::hasProducer(value) && !nn::getConstant(value) && !nn::isAbsent(value)) return false;
    }
  }
  return open.empty();
}

std::vector<Leftover> fitTo(Rewriter& rw, int opset, const Objection& allowed,
                            const std::function<void()>& prepare) {
  const int from = rw.module().opset;
  if (from < kOldestOpset || from > kNewestOpset)
    fail("the model has opset {}, and only {} to {} are known", from, kOldestOpset, kNewestOpset);
  const int to = opset == 0 ? from : opset;
  const Objection ofOpset = [&](NodeRef op) {
    // What has stood in a file of this opset is right there, known or not.
    if (to == from && (nn::hasTrait(op, Trait::Unknown) || !nn::getDef(op).preserved.empty()))
      return std::string();
    const std::string why = whyNotCarriedOver(op, to == from ? 0 : from, to);
    return why.empty() && (to < from || !nn::isOperator(op, "Split")) ? whyNotInOlder(op, from, to)
                                                                      : why;
  };
  bool isLastRound = false;
  const Objection objection = [&](NodeRef op) {
    if (nn::hasTrait(op, Trait::Internal)) return std::string();
    std::string why = allowed ? allowed(op) : "";
    if (why.empty() && allowed && nn::isOperator(op, "Loop")) {
      for (const NodeRef value : nn::getInputs(op)) {
        if (isSequence(value) && nn::hasProducer(value) && !allowed(nn::getProducer(value)).empty())
          why = "it carries a sequence";
      }
    }
    return !why.empty() || (!isLastRound && takesOlderMeaning(op, to)) ? why : ofOpset(op);
  };
  Target target = opsetTarget(to);
  target.objection = objection;
  // A wider type is the shortest way, where the type is all that is wrong.
  std::ranges::move(builtInLowerings(objection), std::back_inserter(target.lowerings));
  target.prepare = [&](Rewriter& /*same*/) {
    const std::size_t before = rw.steps();
    if (prepare) prepare();
    // Axes and sizes have to be constants before they can be attributes, and what is not accepted
    // is better computed now than lowered.
    foldConstants(Folding::ForFile)(rw);
    takeKnownBranches()(rw);
    rules::applyRules(rw, noOpRules());
    eraseDeadOps(rw);
    return rw.steps() != before;
  };
  // A file need not say what a block is given, and bodies need to know.
  if (std::ranges::any_of(rw.opsInOrder(), hasUntypedBlock)) rw.refineAllTypes();
  rw.setOpset(kNewestOpset);
  std::vector<Leftover> left = tryToLegalize(rw, target);
  rw.setOpset(to);
  isLastRound = true;
  if (!left.empty()) return left;
  target.lowerings.insert(target.lowerings.begin(), olderMeaning());
  left = tryToLegalize(rw, target);
  rw.eraseUnusedFunctions();
  return left;
}

}  // namespace nom::transforms
