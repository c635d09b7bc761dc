#include "Clean.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Windows.h"
#include "nomnigraph/Transformations/Opset.h"

namespace nom::transforms {

using namespace repr;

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
    if (module.opset < 19 && opset >= 19 &&
        (isMispooledByOnnxRuntime(op, module.opset) || isMispooledByOnnxRuntime(op, opset))) {
      refuse("has padding that ONNX Runtime treats differently from opset 19 on");
    }
    // Most operators are only spelled differently, which is the writer's business.
    if (!def.inTable || def.until >= opset) continue;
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
