// The CPU back end: fused groups as native code, or interpreted over tiles by SIMD loops.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Internal/Schedule.h"

namespace nom::kernels {

/// What runs the groups that native code can take. The interpreter always runs the others.
enum class Engine : std::uint8_t { Interpreter, Avx2, Avx512 };

std::string_view nameOf(Engine engine);
std::vector<Engine> availableEngines();
/// The one that NOM_CPU names, which must be available; or else the widest that is.
Engine chosenEngine();

/// Uses the engine that is chosen when this is called.
std::unique_ptr<Backend> cpuBackend();

/// The instruction set of the SIMD loops, such as "AVX2".
std::string simdTargetName();

}  // namespace nom::kernels
