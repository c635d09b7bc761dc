// Running kernel programs: those of fused groups, and those of single pointwise operators.
#pragma once

#include <functional>

#include "Session.h"

namespace nom::kernels::cuda {

/// Its kernel is compiled `atOnce`, or else when it is first needed. The step returns false if the
/// group's operators have to run one by one.
std::function<bool(Call&)> prepareGroup(Session& session, repr::NodeRef op,
                                        const LaunchLimits& limits, bool atOnce);

bool runPointwise(Call& call, const LaunchLimits& limits);

}  // namespace nom::kernels::cuda
