// The kernel program: what one fused group does to one element, or with reductions to one row.
// Every back end takes this.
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
#include <variant>
#include <vector>

#include "nomnigraph/Internal/ScalarOps.h"
#include "nomnigraph/Representations/Module.h"

namespace nom::kernels {

/// One part of a Split.
struct Part {
  std::int64_t axis = 0;
  std::size_t index = 0;
  std::size_t count = 1;
  /// Of all parts; empty if they are even.
  repr::Ints sizes;
};

/// What a Slice takes from one axis. The step is positive.
struct Stretch {
  std::int64_t axis = 0, start = 0, end = 0, step = 1;
};

/// A Transpose's; empty if it reverses the axes.
struct Permutation {
  repr::Ints axes;
};

/// A way to read a tensor where it lies.
using View = std::variant<Part, Stretch, Permutation>;

struct Load {
  std::size_t operand = 0;
  DType type = DType::Unknown;
  /// Applied to the operand in turn.
  std::vector<View> views;
  /// Whether it is known to have size 1 on the axes of a row.
  bool isPerRow = false;
};

struct Instruction {
  Opcode opcode = Opcode::Load;
  DType type = DType::Unknown;
  /// Earlier instructions. For a load, the first is its index in `Program::loads`.
  std::array<std::uint32_t, 3> arguments{};
  /// The bytes of a constant.
  std::uint64_t bits = 0;

  /// The instructions that it reads.
  std::span<const std::uint32_t> operands() const {
    return std::span(arguments).first(static_cast<std::size_t>(arityOf(opcode)));
  }
};

struct Store {
  std::uint32_t value = 0;
  /// Whether the result has one element for each row, rather than one for each of the space.
  bool isPerRow = false;
};

struct Program {
  std::vector<Load> loads;
  std::vector<Instruction> instructions;
  /// One for each result.
  std::vector<Store> stores;
  /// How many of the last axes make a row, which is what reductions run over. 0: there are no rows.
  std::size_t rowAxes = 0;

  /// The type of the values that an instruction works on; for a cast, of its source.
  DType operandType(const Instruction& instruction) const;
  DType storedType(std::size_t store) const { return instructions[stores[store].value].type; }
  /// For each instruction, whether it changes along a row, given the same for each load.
  std::vector<bool> varying(const std::vector<bool>& loadVaries) const;
  /// For each load, whether it may change along a row.
  std::vector<bool> loadsThatMayVary() const;
};

/// Whether a program can hold this operator: a pointwise primitive of known types that cannot fail.
bool isFusible(repr::NodeRef op);
/// Whether a fusible operator takes no longer to compute again than to read back.
bool isCheap(repr::NodeRef op);
/// Of a floating-point reduction that a program can hold, how many of the last axes it runs over,
/// whether or not it keeps them. Of any other operator, 0.
std::size_t reducedLastAxes(repr::NodeRef op);
/// Whether this is a Split, Slice or Transpose whose results a program can load in place.
bool isReadInPlace(repr::NodeRef op);
/// Whether this is a prim::FusionGroup, whose block is one program.
bool isFusedGroup(repr::NodeRef op);
bool isFusedGroup(const repr::OpDef& def);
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

  /// The shape of the space.
  Shape shape;
  /// That shape with neighbouring axes merged wherever all loads allow, though never across the
  /// start of a row. Never of rank 0.
  Shape extents;
  /// How many of the last extents make a row.
  std::size_t rowAxes = 0;
  std::vector<Access> loads;

  Shape shapeOf(const Program& program, const Store& store) const;
  /// What the loads read, without repeats.
  std::int64_t bytesRead(const Program& program) const;
};

/// Nothing if the shapes do not fit the views or each other, if a result or a reduction would not
/// span the space, or if rows are empty.
std::optional<Binding> bind(const Program& program, std::span<const Shape* const> operands);

}  // namespace nom::kernels
