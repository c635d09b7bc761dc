// What the CUDA tests share. They run on the stand-in; with NOM_TEST_GPU=1, those of the suite
// "cuda" run on a real device instead. Files are found beside the test program, so it can be moved.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "../support/Modules.h"
#include "../support/Scratch.h"
#include "stand_in/StandIn.h"

namespace nom::test {

/// A fixture: the stand-in, and a cache that starts empty in each process.
struct OnStandIn : Environment {
  OnStandIn();
};

/// A fixture: the device under test, without the pool, so that an overrun leaves its allocation.
struct OnDevice : Environment {
  OnDevice();
};

bool testsRealGpu();
stand_in::Counts standInCountsNow();
/// The built `nom`, quoted for a shell.
std::string nomCommand();

/// Seeded values of these shapes, for the module's inputs in their order.
Feeds randomFeeds(const repr::NNModule& module, const std::vector<Shape>& shapes);
/// The cell's pointwise part, for any batch and width.
repr::NNModule lstmGates(DType type);

}  // namespace nom::test
