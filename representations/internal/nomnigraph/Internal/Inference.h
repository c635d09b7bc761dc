// Checking a node against the definition of its operator, and working out the types of its results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nomnigraph/Representations/Builder.h"

namespace nom::repr {

/// Throws if operands are missing or too many, or an attribute is missing or of the wrong type.
void checkSignature(const NeuralNetOperator& op, std::span<const NodeRef> operands);
/// Throws if there are more operands or results than the operator or function has.
void checkCounts(const OpDef& def, std::size_t operands, std::size_t results = 1);
bool fitsKind(const AttributeValue& value, AttributeKind kind);
/// The `since` of an operand or an attribute whose meaning an operator's definition lacks.
inline constexpr int kUnread = INT32_MAX;
/// ONNX Runtime's operators grow without a new version. This says what a node has beyond the
/// definition of one, as in "its operand 'g_idx'", or else "". Such a node is an unknown one.
std::string whatIsUnread(const OpDef& def, const Attributes& attributes,
                         std::span<const NodeRef> operands, std::size_t results);

/// Throws unless the operands' element types are ones that the operator takes.
void checkElementTypes(const OpDef& def, std::span<const Operand> operands);

/// Sets the types of an operator's results, keeping what was known of them. A dimension that stays
/// unknown gets an identity. Throws if the operands cannot be right.
void inferTypes(NNModule& module, NodeRef op);
/// The same, but leaves the types as they are on an error: the operator may never run.
bool tryInferTypes(NNModule& module, NodeRef op);

/// What the operands tell of a parameter of the operator's block; by default, nothing.
Type typeOfParameter(NodeRef op, std::size_t index, int opset);

struct InferenceOptions {
  /// Throws for an operator of the module's body whose operands cannot be right.
  bool isStrict = false;
  /// ONNX leaves open what rank a Loop's stacked results have if it makes no trip. Gradients take
  /// them to have one axis more than what is stacked.
  bool stacksHaveRank = false;
};
/// Works out all types of a module again, and also what holds of a Loop's values on every trip.
void inferTypes(NNModule& module, const InferenceOptions& options = {});

inline DType dtypeOf(NodeRef value) { return nn::getType(value).dtype(); }
inline bool isSequence(NodeRef value) { return nn::getType(value).kind() == Type::Kind::Sequence; }
/// Whether an operator may give other results each time. A Dropout does only if it is told to
/// train.
bool drawsNumbers(NodeRef op);
/// Throws a Refusal if it is not known.
std::int64_t rankOf(NodeRef value);
/// What is known of the elements of an integer list; nothing if not even how many.
std::optional<Dims> elementsOf(NodeRef list);

/// A composite's body, as a module of its own with an input for each operand. An operand with
/// data is a constant inside.
NNModule expandBody(const NeuralNetOperator& op, std::span<const Operand> operands,
                    std::size_t resultCount, int opset = kNewestOpset);

/// What a Constant operator with these attributes holds, if that is a plain tensor.
std::optional<TensorData> constantOf(const Attributes& attributes);

/// `first`, `first + 1`, ..., up to but without `end`.
Ints axisRange(std::int64_t first, std::int64_t end);
/// An axis in [0, rank), from one that may count from the end. Throws if it is out of range.
std::size_t wrapAxis(std::int64_t axis, std::size_t rank);
/// Which axes are listed. Throws for one that is out of range or listed twice.
std::vector<bool> axisMask(std::span<const std::int64_t> axes, std::size_t rank);
/// A Transpose's permutation. Throws if it is none.
Ints permutationOf(const NeuralNetOperator& op, std::size_t rank);
/// The axes that a reduction runs over, given its `axes` operand.
std::vector<bool> reducedAxes(const NeuralNetOperator& op, const Ints& axes, std::size_t rank);

/// What a Slice takes from an axis of a known size.
struct SliceRange {
  std::int64_t start = 0;
  std::int64_t count = 0;
};
SliceRange clampSlice(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step);
/// The sizes of a Split's parts, where it has no `split` operand.
Ints evenParts(std::int64_t size, std::size_t parts);
/// The sizes of a SplitToSequence's parts, given its `split` operand or null.
Ints sequenceParts(std::int64_t size, const TensorData* split);

}  // namespace nom::repr
