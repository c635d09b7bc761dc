// A kernel program as CUDA C++ that includes nothing.
#pragma once

#include <array>
#include <string>

#include "Launch.h"

namespace nom::kernels::cuda {

/// Without contraction, a * b + c rounds twice, as on the CPU.
inline constexpr std::array kCompilerOptions{"--std=c++17", "--fmad=false"};

/// Equal programs give equal text, whatever their values are called.
std::string printKernel(const Program& program, const Layout& layout);

/// One kernel of Operators.cuh for these element types, as the entry `nom_KERNEL`.
std::string printOperatorKernel(std::string_view kernel, std::span<const DType> types);

Program programOfGroup(repr::NodeRef group);

}  // namespace nom::kernels::cuda
