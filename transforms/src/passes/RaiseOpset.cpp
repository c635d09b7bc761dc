#include "Clean.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Transformations/Opset.h"

namespace nom::transforms {

using namespace repr;

namespace {

/// Up to opset 13 a BatchNormalization trains if it has more than one result, and has up to five.
void respellTraining(Edit& edit, NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const std::vector<NodeRef> results = nn::getOutputs(op);
  constexpr std::size_t kResults = 3;
  const auto isUsed = [](NodeRef result) { return result->getOutDegree() > 0; };
  if (data.hasAttribute("spatial") ||
      std::ranges::any_of(results | std::views::drop(kResults), isUsed))
    return expandComposite(edit, op);
  Attributes attributes = data.getAttributes();
  attributes.push_back({"training_mode", 1});
  const std::vector<NodeRef> made =
      edit.ops(kResults, data.getDef(), nn::getInputs(op), attributes);
  for (std::size_t index = 0; index < std::min(results.size(), kResults); ++index) {
    if (isUsed(results[index])) edit.replace(results[index], made[index]);
  }
}

}  // namespace

void raiseOpset(NNModule& module, int opset) {
  if (opset == module.opset) return;
  if (opset < module.opset)
    fail("the model has opset {}, which can be raised but not lowered to {}", module.opset, opset);
  if (opset > kNewestOpset)
    fail("opset {} is beyond the newest that is known, {}", opset, kNewestOpset);
  if (!module.info.functions.empty()) {
    fail("cannot raise the opset: the function {} is written for opset {}",
         module.info.functions.front()->name, module.opset);
  }

  NNModule raised = module.copy();
  raised.opset = opset;
  Rewriter rw(raised);
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op)) continue;
    const OpDef& def = nn::getDef(op);
    const auto refuse = [&](std::string_view why) {
      fail("cannot raise the opset to {}: {} {}", opset, nn::describe(op), why);
    };
    if (def.has(Trait::Unknown) && def.domain().empty())
      refuse("is not known, and may mean something else there");
    const bool isGoneMode = def.findAttribute("coordinate_transformation_mode") && opset >= 13 &&
                            nn::get<NeuralNetOperator>(op)->getString(
                                "coordinate_transformation_mode") == "tf_half_pixel_for_nn";
    if (isGoneMode) refuse("has a mode that opset 13 dropped");
    if (def.findAttribute("training_mode") && module.opset < 14 && opset >= 14 &&
        op->getOutDegree() > 1) {
      rw.apply("raise_opset", op, [&](Edit& edit) { respellTraining(edit, op); });
      if (rw.has(op)) rw.eraseOp(op);
      continue;
    }
    // ONNX Runtime has a Swish for opset 24 alone.
    const bool isLost = def.inTable && def.name == "Swish" && module.opset == 24;
    // Most operators are only spelled differently, which is the writer's business.
    if (!def.inTable || (def.until >= opset && !isLost)) continue;
    if (!def.body) refuse(fmt::format("means something else after opset {}", def.until));
    if (rw.apply("raise_opset", op, [&](Edit& edit) { expandComposite(edit, op); })) continue;
    if (rw.lastRefusal() && rw.lastRefusal()->cause() != Refusal::Cause::NoChange) {
      refuse(fmt::format("means something else after opset {}, and {}", def.until,
                         rw.lastRefusal()->what()));
    }
    rw.eraseOp(op);
  }
  module = std::move(raised);
}

}  // namespace nom::transforms
