// What the files of the standard operators share: notes that add to a schema, and parts of meta
// functions and of bodies.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Representations/Builder.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::repr::rows {

using Types = OpDef::Types;
using Kind = AttributeKind;
using Results = std::vector<NodeRef>;

void addActivations(Registry& registry);
void addAttention(Registry& registry);
void addContrib(Registry& registry);
void addContribAttention(Registry& registry);
void addContribQuantized(Registry& registry);
void addControl(Registry& registry);
void addEinsum(Registry& registry);
void addImages(Registry& registry);
void addLanguageModels(Registry& registry);
void addLinear(Registry& registry);
void addLosses(Registry& registry);
void addMovement(Registry& registry);
void addNormalizations(Registry& registry);
void addPacking(Registry& registry);
void addPointwise(Registry& registry);
void addQuantization(Registry& registry);
void addRandom(Registry& registry);
void addRearrangements(Registry& registry);
void addRecurrent(Registry& registry);
void addReductions(Registry& registry);
void addRegions(Registry& registry);
void addResize(Registry& registry);
void addSampling(Registry& registry);
void addScan(Registry& registry);
void addSubsets(Registry& registry);
void addShapes(Registry& registry);
void addSignals(Registry& registry);
void addWindows(Registry& registry);

/// For the operators on strings and those of ai.onnx.ml, which have types but no meaning; else
/// null.
decltype(OpDef::meta) metaOfUnknown(std::string_view name);

/// A note on an operand: `In("axes").axes()`. `as` lets a rule give it like an attribute.
class In {
 public:
  explicit In(const char* name) : def_(name) {}
  operator OperandDef() const { return def_; }

  In as(Kind kind) const { return with(&OperandDef::asAttribute, kind); }
  In ints() const { return as(Kind::IntList); }
  In axes() const { return as(Kind::Axes); }
  In free() const { return with(&OperandDef::role, OperandDef::Role::Free); }
  In untrained() const { return with(&OperandDef::isTrained, false); }
  In label(std::string name) const { return with(&OperandDef::label, std::move(name)); }
  In each(std::int64_t value) const {
    return with(&OperandDef::defaultElement, std::optional(value));
  }

 private:
  template <typename T>
  In with(T OperandDef::* member, T value) const {
    In copy = *this;
    copy.def_.*member = std::move(value);
    return copy;
  }

  OperandDef def_;
};

// Notes on attributes.

inline AttributeDef oneOf(const char* name, std::vector<Choice> choices) {
  return {.name = name, .choices = std::move(choices)};
}
inline AttributeDef redundant(const char* name) { return {.name = name, .isRedundant = true}; }
/// A node that has this attribute is read as an unknown operator.
inline AttributeDef unread(const char* name) { return {.name = name, .since = kUnread}; }
inline AttributeDef autoPad() {
  return oneOf("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// For meta functions.

/// The element type of the shared operands, if any of them tells.
DType sharedDType(const MetaCall& call);
DType dtypeAttribute(const NeuralNetOperator& op, std::string_view name);
/// The shape that two broadcast to. Throws if they cannot.
Dims broadcastDims(const Dims& a, const Dims& b);
Type broadcastAll(const MetaCall& call, DType dtype);
Dim product(std::span<const Dim> dims);
/// Throws unless the operand's rank is at least `least`.
const Dims& dimsOf(const MetaCall& call, std::size_t index, std::size_t least = 0);
/// `type`, with these elements if it is a small integer tensor and they are known at all.
Type tracking(const Type& type, std::optional<Dims> elements);
/// The elements of an operand that is small enough to be tracked.
std::optional<Dims> tracked(const MetaCall& call, std::size_t index);

/// The first operand's element type and rank, with sizes that are not worked out.
Type rankOfFirst(const MetaCall& call);
Type dtypeOfFirst(const MetaCall& call);

// For bodies.

Val operand(const BodyCall& call, std::size_t index);
bool has(const BodyCall& call, std::size_t index);
/// These two throw a Refusal where that is not known yet.
std::size_t knownRank(Val value);
DType knownDType(Val value);
}  // namespace nom::repr::rows
