// Runs a kernel program tile by tile. Each instruction is one precompiled loop over a tile, and
// what passes between them stays in the first-level cache.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "nomnigraph/Internal/Kernel.h"
#include "program/ScalarLoops.h"

namespace nom::kernels {

class Interpreter {
 public:
  explicit Interpreter(Program program);

  const Program& program() const { return program_; }
  /// `operands` are the group's, and `results` have the binding's shape.
  void run(const Binding& binding, std::span<const std::byte* const> operands,
           std::span<std::byte* const> results, const Context& context) const;

 private:
  class Worker;
  static constexpr std::uint32_t kNone = UINT32_MAX;

  /// How one instruction runs, and where its value goes: to a result, or else to a register.
  struct Step {
    Loop loop = nullptr;
    std::uint32_t result = kNone;
    std::uint32_t tileRegister = kNone;
  };

  void assignRegisters();

  Program program_;
  std::vector<Step> steps_;
  /// Where each register starts in a worker's scratch memory, and then the size of that.
  std::vector<std::size_t> registerOffsets_{0};
};

}  // namespace nom::kernels
