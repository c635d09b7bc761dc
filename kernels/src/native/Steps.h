// Straight-line code over vectors of 32-bit lanes, between a kernel program and the assembler.
// Each step is about one instruction, and gives one value. A bool is a lane of all ones or zeros.
// A byte, a float16 or an int32 that is only cast is held as the float that it stands for.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "nomnigraph/Internal/Program.h"

namespace nom::kernels::native {

enum class Op : std::uint8_t {
  // Values that are in memory, or in a register, from the start. `detail` is the bits of a
  // constant,
  // or the number of a slot, a stream or a running total.
  Constant,
  Slot,
  Load,
  Total,
  // Other reads of a stream. `Spread` fills all lanes with the row's first element.
  LoadTail,
  LoadBools,
  LoadBoolsTail,
  LoadHalves,
  LoadHalvesTail,
  Spread,
  SpreadHalf,
  SpreadBool,
  // `Min` and `Max` give their second operand if either is a NaN.
  Add,
  Sub,
  Mul,
  Div,
  Min,
  Max,
  And,
  Or,
  Xor,
  SubInts,
  Compare,
  MulAdd,
  Select,
  Sqrt,
  Round,
  IntsToFloats,
  FloatsToInts,
  RoundToHalves,
  ShiftLeft,
  ShiftRight,
  /// Trades each lane with the one `detail` further on.
  Swap,
  FirstLane,
  // These give no value.
  Store,
  StoreTail,
  StoreBytes,
  StoreBytesTail,
  StoreHalves,
  StoreHalvesTail,
  StorePastCache,
  StoreFirstLane,
  SetSlot,
  SetTotal,
};

/// As the instructions number them.
enum Comparison : std::uint8_t { kEqual = 0, kUnordered = 3, kLess = 0x11, kLessOrEqual = 0x12 };
enum Rounding : std::uint8_t { kToEven = 8, kDown = 9, kUp = 10 };

inline constexpr std::uint32_t kNoStep = UINT32_MAX;

struct Step {
  Op op;
  /// Which of the loop's neighbouring vectors it works on.
  std::uint8_t vector = 0;
  std::uint32_t detail = 0;
  std::array<std::uint32_t, 3> operands{kNoStep, kNoStep, kNoStep};
};

using Steps = std::vector<Step>;

/// A value of each of `count` neighbouring vectors. An operation on it adds their steps side by
/// side, so that none waits for the one before. Without `steps` it is a constant, of bits `first`.
struct Floats {
  Steps* steps = nullptr;
  std::uint32_t first = 0;
  std::uint8_t count = 1;
};

/// Adds a step for each vector. One of the operands must have `steps`.
Floats apply(Op op, std::uint32_t detail, std::initializer_list<Floats> operands);
Floats source(Steps& steps, Op op, std::uint32_t detail, int count = 1);
Floats constant(Steps& steps, float value);

/// Whether `compute` takes this instruction, or it is a load or a reduction of a type that it
/// takes.
bool isSupported(const Program& program, const Instruction& instruction);
/// The lowest byte of each lane, as the float that it stands for in this type.
Floats bytesToFloats(Floats lanes, DType type);
/// The value of a constant or a pointwise instruction. `values` has those of the ones before it.
Floats compute(Steps& steps, const Program& program, const Instruction& instruction,
               const std::vector<Floats>& values);

float neutralOf(Opcode reduction);
/// Takes the vectors of `value` into a reduction's total, pairwise.
Floats accumulate(Opcode reduction, Floats total, Floats value);
/// Combines the lanes of a total, and leaves the result in all.
Floats acrossLanes(Opcode reduction, Floats total, int lanes);

}  // namespace nom::kernels::native
