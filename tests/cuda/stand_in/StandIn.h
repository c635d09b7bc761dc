// One library that stands in for the CUDA driver, NVRTC and cuBLAS, and runs kernels on the host.
//
// It is stricter than a GPU. Device memory cannot be touched outside queued work, has guard zones,
// and starts as garbage. Nothing queued happens until somebody waits. Grids have at most 5 blocks.
// Each kernel also goes through the real NVRTC, for sm_80 and for sm_90.
//
// These variables change it: STAND_IN_VERSION (of the driver), STAND_IN_DEVICES (1),
// STAND_IN_ARCHITECTURE (90), STAND_IN_MEMORY (bytes), STAND_IN_FAIL (a call that is to fail),
// STAND_IN_ERROR (the driver's code for that), and STAND_IN_REPORT (1 prints its counts at the
// end).
#pragma once

#include <cstdint>

namespace stand_in {

struct Counts {
  std::int64_t compilations = 0, cubins = 0, uploads = 0, downloads = 0, allocations = 0;
  std::int64_t launches = 0, packedLaunches = 0, wideLaunches = 0, products = 0;
  /// Those whose PTX both loads and stores 128 bits at once.
  std::int64_t packedCubins = 0;
  /// Contexts, streams, modules, allocations and handles that have not been given back.
  std::int64_t held = 0;
};

}  // namespace stand_in

extern "C" stand_in::Counts standInCounts();
