#include "Nudge.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "nomnigraph/Internal/Dice.h"

namespace nom::transforms {
namespace {

thread_local Nudge* currentNudge = nullptr;

}  // namespace

Nudge::Nudge(std::uint64_t seed, double sign) : seed_(seed), sign_(sign) { currentNudge = this; }

Nudge::~Nudge() { currentNudge = nullptr; }

bool Nudge::step(KernelCall& call) {
  if (!currentNudge || !call.op.getDef().has(repr::Trait::Quantizes)) return false;
  currentNudge->wasApplied_ = true;
  std::mt19937_64 random(currentNudge->seed_++);
  std::vector<kernels::RunValue> moved;
  for (const kernels::RunValue* input : call.inputs) {
    TensorData& tensor = moved.emplace_back(*input).tensor;
    if (!isFloating(tensor.dtype())) continue;
    std::vector<double> elements = tensor.toDoubles();
    // The error of a sum goes with the size of its terms, and not with its own.
    double most = 0;
    for (const double each : elements)
      most = std::isfinite(each) ? std::max(most, std::abs(each)) : most;
    const bool isScale = moved.size() > 1;
    const double width = currentNudge->sign_ * (isHalf(tensor.dtype()) ? 0x1p-10 : 0x1p-17);
    for (double& each : elements)
      each += (isScale ? each : most) * ((random() & 1) != 0 ? width : -width);
    tensor = rules::detail::tensorOf(tensor.dtype(), tensor.shape(), elements);
  }
  std::vector<kernels::RunValue*> inputs;
  for (kernels::RunValue& each : moved) inputs.push_back(&each);
  KernelCall nudged(call.op, inputs, call.results, call.context);
  kernels::runPlain(nudged);
  return true;
}

}  // namespace nom::transforms
