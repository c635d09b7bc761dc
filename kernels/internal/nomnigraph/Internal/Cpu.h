// The CPU back end: fused groups, interpreted over tiles by SIMD loops.
#pragma once

#include <memory>
#include <string>

#include "nomnigraph/Internal/Schedule.h"

namespace nom::kernels {

std::unique_ptr<Backend> cpuBackend();

/// The instruction set of the SIMD loops, such as "AVX2", and the kernel that OpenBLAS picked.
std::string simdTargetName();
std::string blasKernelName();

}  // namespace nom::kernels
