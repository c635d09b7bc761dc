// The built-in ways to say an operator with others, and the pass that fits a module with them.
#pragma once

#include "nomnigraph/Transformations/Legalize.h"
#include "nomnigraph/Transformations/Rules.h"

namespace nom::transforms {

using Objection = std::function<std::string(repr::NodeRef op)>;

const rules::RuleSet& loweringRules();

/// Those that need more than a rule can say. Each declines what it does not apply to.
std::vector<Lowering> movementLowerings(const Objection& objection);
std::vector<Lowering> arithmeticLowerings();
std::vector<Lowering> structureLowerings();
std::vector<Lowering> windowLowerings();
Lowering fourierLowering();
/// Puts the operator of the module's opset in the place of one whose meaning came later.
Lowering olderMeaning();

/// Whether this is a pool that rounds up and leaves out a window which would start in the padding.
bool dropsLastWindow(repr::NodeRef op);

/// Whether a few operators lead to this one from constants, so that it can be folded.
bool readsConstantsAlone(repr::NodeRef op);

/// Rewrites a module for `opset` or, if that is 0, for its own, and until `allowed` has no
/// objection either. `prepare` runs before each sweep. Returns what is left.
std::vector<Leftover> fitTo(repr::Rewriter& rw, int opset, const Objection& allowed = {},
                            const std::function<void()>& prepare = {});

/// Why an operator that was written for one opset cannot stay as it is in another, or "". Most are
/// only spelled differently, which is the writer's business.
std::string whyNotCarriedOver(repr::NodeRef op, int from, int to);

/// A line for each kind of operator that is left, with its count and one place.
std::string listOf(const std::vector<Leftover>& left);

}  // namespace nom::transforms
