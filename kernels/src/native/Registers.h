// Which value of some steps is in which vector register. When none is free, the value whose next
// use is furthest off gives its own up.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "Steps.h"

namespace nom::kernels::native {

class Registers {
 public:
  static constexpr int kNone = -1;

  /// Of `count` registers, the first `totals` hold running totals. Slots from `firstSlot` on are
  /// free.
  Registers(const Steps& steps, int count, int totals, std::uint32_t firstSlot);

  /// Between these two, the step's operands keep their registers.
  void begin(std::uint32_t step);
  void end();

  int of(std::uint32_t value) const { return values_[value].at; }
  /// The slot that a value was moved to, or kNoStep.
  std::uint32_t slotOf(std::uint32_t value) const { return values_[value].slot; }
  /// Whether the step may write over this operand's register.
  bool endsHere(std::uint32_t value) const;
  /// Whether an operand in memory is read again soon, and a register is to spare.
  bool isWorthLoading(std::uint32_t value) const;

  struct Taken {
    int at;
    /// Where what the register holds must be stored first.
    std::optional<std::uint32_t> spill;
  };
  /// A register for a value. The step's result may get one that an operand ends in, if it `reuses`.
  Taken take(std::uint32_t value, bool reuses = false);
  /// Gives the register of an operand that ends here to the step's result.
  void pass(std::uint32_t operand);

  std::uint32_t slotsUsed() const { return nextSlot_; }

 private:
  struct Value {
    int at = kNone;
    std::uint32_t slot = kNoStep, nextUse = kNoStep;
  };

  bool isOperand(std::uint32_t value) const;
  bool isInMemory(std::uint32_t value) const;
  void release(std::uint32_t value);

  const Steps& steps_;
  int totals_;
  std::uint32_t now_ = 0, nextSlot_;
  std::vector<Value> values_;
  /// For each operand of each step, the next step that reads it.
  std::vector<std::array<std::uint32_t, 3>> usesAfter_;
  std::vector<std::uint32_t> holders_, freeSlots_;
};

}  // namespace nom::kernels::native
