// Running the operators that call a block for each part of their operands, and stack what it gives.
#pragma once

#include "nomnigraph/Internal/Kernel.h"

namespace nom::kernels {

using BlockCall = FunctionRef<std::vector<RunValue>(std::vector<RunValue> arguments)>;

void runScan(KernelCall& call, BlockCall body);
void runSequenceMap(KernelCall& call, BlockCall body);

/// The stack of no iterations, with the sizes that are known without one, or else declared.
TensorData emptyStack(repr::NodeRef result, std::int64_t axis = 0);

}  // namespace nom::kernels
