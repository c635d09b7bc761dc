// Runs a kernel program of any types, on any processor. Each instruction is one precompiled loop
// over a few hundred elements, and what passes between them stays in the first-level cache.
#pragma once

#include <memory>
#include <vector>

#include "TileKernel.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::kernels {

/// The program must outlive the kernel.
std::unique_ptr<TileKernel> interpret(const Program& program, const std::vector<bool>& loadVaries);

}  // namespace nom::kernels
