// What the files of the operator table share: ways to spell a row, and common meta functions.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Representations/Builder.h"

namespace nom::repr::rows {

using Table = std::vector<OpDef>;
using Types = OpDef::Types;
using Kind = AttributeKind;
using Results = std::vector<NodeRef>;

void addPointwise(Table& table);
void addActivations(Table& table);
void addShapes(Table& table);
void addMovement(Table& table);
void addReductions(Table& table);
void addLinear(Table& table);
void addNormalizations(Table& table);
void addWindows(Table& table);
void addControl(Table& table);

/// Spells an operand: `In("axes").axes().optional().attributeBefore(13)`.
class In {
 public:
  explicit In(const char* name) : def_(name) {}
  operator OperandDef() const { return def_; }

  In optional() const { return with(&OperandDef::count, OperandDef::Count::Optional); }
  In variadic() const { return with(&OperandDef::count, OperandDef::Count::Variadic); }
  In index() const { return with(&OperandDef::role, OperandDef::Role::Index); }
  In condition() const { return with(&OperandDef::role, OperandDef::Role::Condition); }
  In free() const { return with(&OperandDef::role, OperandDef::Role::Free); }
  In as(Kind kind) const { return with(&OperandDef::asAttribute, kind); }
  In ints() const { return index().as(Kind::IntList); }
  In axes() const { return index().as(Kind::Axes); }
  In each(std::int64_t value) const {
    return with(&OperandDef::defaultElement, std::optional(value));
  }
  In since(int opset) const { return with(&OperandDef::since, opset); }
  In attributeBefore(int opset) const { return with(&OperandDef::attributeBefore, opset); }
  In optionalSince(int opset) const { return optional().with(&OperandDef::requiredBefore, opset); }

 private:
  template <typename T>
  In with(T OperandDef::* member, T value) const {
    In copy = *this;
    copy.def_.*member = value;
    return copy;
  }

  OperandDef def_;
};

AttributeDef intAttr(const char* name, std::int64_t fallback, int since = 0);
AttributeDef floatAttr(const char* name, float fallback);
/// The first choice is the default.
AttributeDef stringAttr(const char* name, Strings choices, int since = 0);
AttributeDef axisAttr(std::int64_t fallback);
AttributeDef optionalAttr(const char* name, Kind kind, int since = 0);
AttributeDef listAttr(const char* name, std::int64_t each, int since = 0);
AttributeDef redundantAttr(const char* name, Kind kind, int since = 0);
AttributeDef requiredAttr(const char* name, Kind kind);

/// Gives the trait Exact to these rows.
void markExact(Table& table, std::initializer_list<std::string_view> names);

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

Type likeFirst(const MetaCall& call);
/// The first operand's element type and rank, with sizes that are not worked out.
Type rankOfFirst(const MetaCall& call);
Type dtypeOfFirst(const MetaCall& call);

// For bodies.

Val operand(const BodyCall& call, std::size_t index);
bool has(const BodyCall& call, std::size_t index);
/// These two throw a Refusal where that is not known yet.
std::size_t knownRank(Val value);
DType knownDType(Val value);
Val make(std::string_view name, Val first, std::initializer_list<NodeRef> others = {},
         Attributes attributes = {});
/// The value itself if it has that type already.
Val cast(Val value, DType to);
/// `first`, `first + 1`, ..., up to but without `end`.
Ints axisRange(std::int64_t first, std::int64_t end);

}  // namespace nom::repr::rows
