// An operator: everything that is known of it, stated once. Registry.h collects them.
//
// A primitive has a meta function and a kernel. A composite has a body made of other operators,
// from which its kernels follow, and its types too unless it also has a meta function. The standard
// operators have ONNX's names, and their meaning at the newest opset.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Representations/Values.h"

namespace nom {

class KernelCall;
class CudaCall;

enum class Device : std::uint8_t { Cpu, Cuda };

}  // namespace nom

namespace nom::repr {

class Builder;
struct Schema;

/// Models of other opsets are read and written, but all their operators are unknown.
inline constexpr int kOldestOpset = 7;
inline constexpr int kNewestOpset = 29;

enum class Trait : std::uint32_t {
  None = 0,
  /// Each element of the result depends on the same element of the broadcast operands.
  Pointwise = 1 << 0,
  Commutative = 1 << 1,
  /// To rounding.
  Associative = 1 << 2,
  /// Stays even if nothing uses its results.
  Effectful = 1 << 3,
  Random = 1 << 4,
  /// Only its name is known.
  Unknown = 1 << 5,
  /// The result has the first operand's elements, in the same order.
  KeepsElements = 1 << 6,
  /// Its block reads nothing but its own parameters and constants, and rules stay out of it.
  Isolated = 1 << 7,
  /// Carries values of any type, sequences too, without looking into them.
  Structural = 1 << 8,
  /// Every runtime gives the same bits for float32 and float64.
  Exact = 1 << 9,
  /// Reads its operand's shape, and none of its elements.
  ReadsShape = 1 << 10,
  /// Combines the elements along its operand `axes`, and has the attribute `keepdims`.
  Reduces = 1 << 11,
  /// Slides a window over an image. A second operand holds its weights.
  HasWindow = 1 << 12,
  /// Multiplies its first two operands as matrices.
  Multiplies = 1 << 13,
  /// Reads only some elements of its first operand, and gives those out unchanged.
  Picks = 1 << 14,
  /// Joins or cuts tensors along its attribute `axis`, and treats all other axes alike.
  AlongAxis = 1 << 15,
  /// Gives its first operand another element type.
  Converts = 1 << 16,
  /// Divides by its second operand.
  Divides = 1 << 17,
  /// Is not pointwise, but may broadcast an operand.
  Broadcasts = 1 << 18,
  /// Runs the first of its two blocks if its operand is true, and else the second.
  Branches = 1 << 19,
  /// Repeats its block as ONNX's Loop does.
  Loops = 1 << 20,
  /// Exists only in memory and in IR text, and has no form in ONNX.
  Internal = 1 << 21,
  /// Scales its first operand by weights that run along one axis.
  Normalizes = 1 << 22,
  /// One of ONNX Runtime's own. A file holds it by its name alone, and a user may define it anew.
  Contrib = 1 << 23,
  /// Rounds to the steps of a scale, so that a tiny change of an operand can move a result by one.
  Quantizes = 1 << 24,
  /// Gives the floats that quantised elements stand for. A file keeps it, also of constants.
  Dequantizes = 1 << 25,
  /// Its meta function refuses values, such as lengths, that its body would take without a word.
  ChecksValues = 1 << 26,
  /// Runs its block for each slice of its operands, as ONNX's Scan does.
  Scans = 1 << 27,
  /// Runs its block for each tensor of a sequence.
  Maps = 1 << 28,
};

constexpr Trait operator|(Trait a, Trait b) {
  return Trait{static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b)};
}

/// What an attribute holds. An axis may count from the end, of the first operand or of the result.
enum class AttributeKind : std::uint8_t {
  Any,
  Int,
  Float,
  String,
  IntList,
  FloatList,
  Tensor,
  DType,
  Axis,
  Axes,
  ResultAxes,
  /// Left out, it reverses the axes.
  Permutation,
};

/// One of the values that a string attribute can have, and the opsets that have it.
struct Choice {
  Choice(const char* text, int first = 0, int last = kNewestOpset)
      : value(text), since(first), until(last) {}

  std::string value;
  int since, until;
};

struct AttributeDef {
  std::string name;
  AttributeKind kind = AttributeKind::Any;
  AttributeValue defaultValue;
  bool required = false;
  /// The first opset that has it.
  int since = 0;
  /// Of a list whose length varies: what each element is when the list is left out.
  std::optional<std::int64_t> defaultElement;
  /// It only repeats what the operands or results say, so leaving it out changes nothing.
  bool isRedundant = false;
  /// Of a string: all that it can be, if there is such a list.
  std::vector<Choice> choices;
};

struct OperandDef {
  enum class Count : std::uint8_t { One, Optional, Variadic };
  /// `Shared` operands all have one element type, which a `Free` one takes only by default.
  enum class Role : std::uint8_t { Shared, Index, Condition, Free };

  OperandDef(const char* operandName) : name(operandName) {}

  std::string name;
  Count count = Count::One;
  Role role = Role::Shared;
  /// What it is as an attribute: in a rule (`axes=[-1]`), and in opsets below `attributeBefore`.
  AttributeKind asAttribute = AttributeKind::Any;
  int attributeBefore = 0;
  /// The first opset that has it, in either form, and the first in which it is optional.
  int since = 0;
  int requiredBefore = 0;
  std::optional<std::int64_t> defaultElement;
  /// False for a setting or a running statistic, which is no weight even if it is a float constant.
  bool isTrained = true;
  /// In the notes on one of ONNX's operators: the name that rules know the operand by.
  std::string label;
};

/// What is known of one operand: its type and, for a constant or at run time, its elements.
struct Operand {
  const Type* type = nullptr;
  const TensorData* data = nullptr;
};

/// What a meta function is asked: the type of result number `result`.
struct MetaCall {
  const NeuralNetOperator& op;
  std::span<const Operand> operands;
  std::size_t resultCount = 1;
  std::size_t result = 0;
  int opset = kNewestOpset;

  bool has(std::size_t index) const {
    return index < operands.size() && !operands[index].type->isAbsent();
  }
  const Type& type(std::size_t index) const { return *operands[index].type; }
  /// The elements of an integer operand, as far as they are known; nothing if not even how many.
  std::optional<Dims> elements(std::size_t index) const;
  /// The same, if all are constants.
  std::optional<Ints> ints(std::size_t index) const;
};

/// The meta function of an operator whose result has the type and shape of its first operand.
Type likeFirst(const MetaCall& call);

/// What a body is asked: to build the results of `op` from `operands`. It throws a Refusal if that
/// takes a rank or a type that is not known yet.
struct BodyCall {
  Builder& builder;
  const NeuralNetOperator& op;
  std::span<const NodeRef> operands;
  std::size_t resultCount = 1;
};

struct OpDef {
  /// The element types that its kernels take for the shared operands. A file may allow fewer.
  enum class Types : std::uint8_t { Any, Numeric, Floating, Integral, Bool };
  static constexpr std::size_t kAnyNumber = std::numeric_limits<std::size_t>::max();

  /// "Add"; outside ONNX's own domain, "acme::Swish".
  std::string name;
  /// The opsets in which the name has this meaning.
  int since = kOldestOpset;
  int until = kNewestOpset;
  std::vector<OperandDef> operands;
  std::vector<AttributeDef> attributes;
  std::vector<std::string> blocks;
  std::size_t maxResults = 1;
  Types types = Types::Any;
  Trait traits = Trait::None;
  /// Throws an Error for operands that cannot be right. At run time it sees all, and must tell all
  /// unless the kernel makes its own results.
  Type (*meta)(const MetaCall&) = nullptr;
  /// The type of its block's parameter number `result`, where the operands decide that.
  Type (*parameter)(const MetaCall&) = nullptr;
  std::function<std::vector<NodeRef>(const BodyCall&)> body;
  /// Kernels of its own; see Kernels/KernelCall.h. Those of the built-in operators are in the
  /// kernels layer.
  std::function<void(KernelCall&)> cpu;
  std::function<void(CudaCall&)> cuda;
  /// `grad` statements. They may use this operator, and those that were registered before it.
  std::string gradient;
  /// The first opset that allows these operands, where that depends on more than their types.
  int (*leastOpset)(const MetaCall&) = nullptr;
  /// The ranks that `nom check` should mostly give its first operand, if not all will do.
  std::vector<std::size_t> usualRanks;
  /// The body builds the same operators whatever the attributes and the operands' types are.
  bool isBodyGeneric = false;
  /// A function as its file had it.
  std::string preserved;

  /// Set by the registry and by `defineOperator`.
  std::uint64_t key = 0;
  std::weak_ptr<const OpDef> self;
  const Schema* schemas = nullptr;
  std::size_t schemaCount = 0;
  std::vector<std::shared_ptr<const OpDef>> earlier;

  /// Whether it is one of ONNX's, which is bound to that standard's opsets and types.
  bool isStandard() const { return schemaCount > 0; }
  /// Whether it is a composite that a file holds as a function.
  bool isFunction() const {
    return body && !isStandard() && !has(Trait::Internal | Trait::Contrib);
  }
  /// Whether a later opset gives its name another meaning.
  bool isOutdated() const { return until < kNewestOpset; }

  /// Whether it has any of these traits.
  bool has(Trait any) const {
    return (static_cast<unsigned>(traits) & static_cast<unsigned>(any)) != 0;
  }
  /// "acme" and "Swish". ONNX's own domain is empty.
  std::string_view domain() const;
  std::string_view shortName() const;
  const AttributeDef* findAttribute(std::string_view attribute) const;
  /// The entry for an operand's position, or null if there can be no such operand.
  const OperandDef* operandAt(std::size_t index) const;
  std::optional<std::size_t> findOperand(std::string_view operand) const;
};

/// `find` and `named` of the standard registry.
const OpDef* findOperator(std::string_view name, int opset = kNewestOpset);
const OpDef& operatorNamed(std::string_view name);

/// An operator that is in no registry. Nodes that use it share its ownership.
std::shared_ptr<const OpDef> defineOperator(OpDef def);
std::shared_ptr<const OpDef> unknownOperator(std::string_view name);

}  // namespace nom::repr
