// Kernel programs in float32 and bool as x86-64 machine code: one loop for each pass over a row.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cpu/TileKernel.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::kernels::native {

/// Totals are kept in float, which beyond this length would lose digits that matter.
inline constexpr std::int64_t kLongestReduction = 1 << 16;

/// Whether the processor has these instructions, and the system lets generated code run.
bool isAvailable(Engine engine);
bool canCompile(const Program& program, Engine engine);

/// With `bypassesCache`, results go straight to memory, and each row of a tile must start on a
/// cache line. Null if the program is too large, or executable memory is refused.
std::unique_ptr<TileKernel> compile(const Program& program, const std::vector<bool>& loadVaries,
                                    Engine engine, bool bypassesCache);

}  // namespace nom::kernels::native
