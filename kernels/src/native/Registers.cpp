#include "Registers.h"

#include <algorithm>

namespace nom::kernels::native {

Registers::Registers(const Steps& steps, int count, int totals, std::uint32_t firstSlot)
    : steps_(steps),
      totals_(totals),
      nextSlot_(firstSlot),
      values_(steps.size()),
      usesAfter_(steps.size()),
      holders_(static_cast<std::size_t>(count), kNoStep) {
  for (auto step = static_cast<std::uint32_t>(steps.size()); step-- > 0;) {
    const auto& operands = steps[step].operands;
    for (std::size_t index = 0; index < 3 && operands[index] != kNoStep; ++index)
      usesAfter_[step][index] = values_[operands[index]].nextUse;
    for (const std::uint32_t operand : operands) {
      if (operand != kNoStep) values_[operand].nextUse = step;
    }
    if (steps[step].op == Op::Total) values_[step].at = static_cast<int>(steps[step].detail);
  }
}

void Registers::begin(std::uint32_t step) {
  now_ = step;
  const auto& operands = steps_[step].operands;
  for (std::size_t index = 0; index < 3 && operands[index] != kNoStep; ++index)
    values_[operands[index]].nextUse = usesAfter_[step][index];
}

void Registers::end() {
  for (const std::uint32_t operand : steps_[now_].operands) {
    if (operand != kNoStep && values_[operand].nextUse == kNoStep) release(operand);
  }
  if (values_[now_].nextUse == kNoStep) release(now_);
}

void Registers::release(std::uint32_t value) {
  Value& state = values_[value];
  if (state.at >= totals_ && holders_[static_cast<std::size_t>(state.at)] == value)
    holders_[static_cast<std::size_t>(state.at)] = kNoStep;
  if (state.slot != kNoStep) freeSlots_.push_back(state.slot);
  state = {};
}

bool Registers::isOperand(std::uint32_t value) const {
  const auto& [a, b, c] = steps_[now_].operands;
  return value == a || value == b || value == c;
}

bool Registers::isInMemory(std::uint32_t value) const {
  return steps_[value].op <= Op::Load || values_[value].slot != kNoStep;
}

bool Registers::endsHere(std::uint32_t value) const {
  return values_[value].at >= totals_ && values_[value].nextUse == kNoStep;
}

bool Registers::isWorthLoading(std::uint32_t value) const {
  constexpr std::uint32_t kSoon = 24;
  return values_[value].at == kNone && values_[value].nextUse - now_ <= kSoon &&
         std::count(holders_.begin() + totals_, holders_.end(), kNoStep) > 1;
}

void Registers::pass(std::uint32_t operand) {
  values_[now_].at = values_[operand].at;
  holders_[static_cast<std::size_t>(values_[now_].at)] = now_;
}

Registers::Taken Registers::take(std::uint32_t value, bool reuses) {
  for (const std::uint32_t operand : steps_[now_].operands) {
    if (!reuses || operand == kNoStep || !endsHere(operand)) continue;
    pass(operand);
    return {of(value)};
  }
  auto best = std::find(holders_.begin() + totals_, holders_.end(), kNoStep);
  std::optional<std::uint32_t> spill;
  if (best == holders_.end()) {
    // A value that is in memory anyway leaves for nothing.
    best = std::ranges::max_element(
        holders_.begin() + totals_, holders_.end(), {}, [&](std::uint32_t holder) {
          return isOperand(holder) || holder == now_
                     ? 0
                     : (values_[holder].nextUse - now_) * (isInMemory(holder) ? 2 : 1);
        });
    Value& leaving = values_[*best];
    leaving.at = kNone;
    if (!isInMemory(*best)) {
      if (freeSlots_.empty()) freeSlots_.push_back(nextSlot_++);
      spill = leaving.slot = freeSlots_.back();
      freeSlots_.pop_back();
    }
  }
  *best = value;
  return {values_[value].at = static_cast<int>(best - holders_.begin()), spill};
}

}  // namespace nom::kernels::native
