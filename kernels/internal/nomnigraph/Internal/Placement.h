// Arithmetic on sizes stays on the host beside a device: it is tiny, and the host needs its
// results.
#pragma once

#include <unordered_set>

#include "nomnigraph/Internal/Kernel.h"

namespace nom::kernels {

/// Tells the operators that the elements of a model's inputs flow into from those that compute from
/// sizes and constants alone.
class SizeTracker {
 public:
  /// Of the module that this operator is in.
  explicit SizeTracker(repr::NodeRef op);

  bool isFromSizes(repr::NodeRef op) const { return !withData_.contains(op); }

 private:
  std::unordered_set<repr::NodeRef> withData_;
};

/// Whether all operands are on the host, and they and the results are a few sizes.
bool isArithmeticOnSizes(KernelCall& call, bool isFromSizes);

}  // namespace nom::kernels
