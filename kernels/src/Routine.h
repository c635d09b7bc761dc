// The parts of a Schedule.
#pragma once

#include <cstdint>
#include <vector>

#include "nomnigraph/Internal/Schedule.h"

namespace nom::kernels {

using Slots = std::vector<std::uint32_t>;

/// The steps of one block.
struct Schedule::Routine {
  Slots parameters, results;
  /// The results that are the block's own values, which it lets go of when it ends.
  Slots ownResults;
  std::vector<Task> tasks;
};

struct Schedule::Task {
  enum class Control : std::uint8_t { None, If, Loop, Scan, Map, Group };

  const repr::NeuralNetOperator* op = nullptr;
  std::size_t number = 0;
  Control control = Control::None;
  /// Whether a result is likely to be an output of the model, which the arena cannot hold.
  bool outlivesRun = false;
  Backend::Step fast;
  Kernel kernel = nullptr;
  Slots inputs, results;
  /// The slots that nothing reads after this step.
  Slots dying;
  /// In the order of the operator's row.
  std::vector<Routine> blocks;
};

}  // namespace nom::kernels
