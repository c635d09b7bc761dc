// The kernel program: what one fused group does to one element. Every back end takes this.
//
// A program holds no sizes. It is bound to the shapes of its operands at each run, which gives the
// space to loop over and the strides of each load. Only loads, constants and casts have a 16-bit
// float type: arithmetic on one is done in float, and rounded after each operator.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nomnigraph/Internal/ScalarOps.h"
#include "nomnigraph/Representations/Module.h"

namespace nom::kernels {

/// One part of a Split, read where it lies.
struct Part {
  std::int64_t axis = 0;
  std::size_t index = 0;
  std::size_t count = 1;
  /// Of all parts; empty if they are even.
  repr::Ints sizes;
};

struct Load {
  std::size_t operand = 0;
  DType type = DType::Unknown;
  std::optional<Part> part;
};

struct Instruction {
  Opcode opcode = Opcode::Load;
  DType type = DType::Unknown;
  /// Earlier instructions. For a load, the first is its index in `Program::loads`.
  std::array<std::uint32_t, 3> arguments{};
  /// The bytes of a constant.
  std::uint64_t bits = 0;
};

struct Program {
  std::vector<Load> loads;
  std::vector<Instruction> instructions;
  /// The instruction that gives each result.
  std::vector<std::uint32_t> stores;

  /// The type of the values that an instruction works on; for a cast, of its source.
  DType operandType(const Instruction& instruction) const;
};

/// Whether a program can hold this operator: a pointwise primitive of known types that cannot fail.
bool isFusible(repr::NodeRef op);
/// Whether this is a Split whose parts a program can load in place.
bool isReadInPlace(repr::NodeRef op);
/// Whether a program holds this value itself, rather than loading it.
bool isImmediate(repr::NodeRef value);

/// The program of a FusionGroup's block.
Program programOf(const repr::Block& block);
/// The program of one pointwise primitive, with a load for each operand.
Program programOf(const repr::NeuralNetOperator& op, std::span<const DType> operands);

struct Binding {
  struct Access {
    std::int64_t offset = 0;
    /// In elements, for each of `extents`; 0 where the load is broadcast.
    Shape strides;
  };

  /// The shape of every result.
  Shape shape;
  /// That shape with neighbouring axes merged wherever all loads allow. Never of rank 0.
  Shape extents;
  std::vector<Access> loads;
};

/// Nothing if the shapes do not broadcast or split, or if the results would differ in shape.
std::optional<Binding> bind(const Program& program, std::span<const Shape* const> operands);

}  // namespace nom::kernels
