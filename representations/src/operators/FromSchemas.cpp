// The signature of an operator, worked out from the versions that it spans.
#include <algorithm>
#include <sstream>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Schemas.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::repr {
namespace {

using Versions = std::span<const Schema>;

/// What ONNX means by a name, unless an operator's notes say otherwise.
struct Convention {
  std::string_view name;
  AttributeKind kind;
  std::optional<std::int64_t> defaultElement;
};

constexpr auto kConventions = std::to_array<Convention>({
    {"axis", AttributeKind::Axis},
    {"axes", AttributeKind::Axes},
    {"perm", AttributeKind::Permutation},
    {"to", AttributeKind::DType},
    {"dtype", AttributeKind::DType},
    {"stash_type", AttributeKind::DType},
    {"softmax_precision", AttributeKind::DType},
    {"pads", AttributeKind::IntList, 0},
    {"output_padding", AttributeKind::IntList, 0},
    {"strides", AttributeKind::IntList, 1},
    {"dilations", AttributeKind::IntList, 1},
});

template <typename Def>
const Def* noteOn(const std::vector<Def>& notes, std::string_view name) {
  const auto found = std::ranges::find(notes, name, &Def::name);
  return found == notes.end() ? nullptr : &*found;
}

/// The first opset of the versions that pass, or 0 if the oldest does.
int firstWith(Versions versions, FunctionRef<bool(const Schema&)> test) {
  const auto found = std::ranges::find_if(versions, test);
  return found == versions.begin() ? 0 : found->since;
}

template <typename T>
std::vector<T> listIn(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  return {std::istream_iterator<T>(words), {}};
}

/// Its kind is Any if an AttributeValue cannot be checked against it.
AttributeDef plainAttribute(const Schema::Attribute& known) {
  using enum AttributeKind;
  const std::string text(known.defaultValue);
  AttributeDef def{.name = std::string(known.name), .required = known.isRequired};
  const auto set = [&](std::string_view word, AttributeKind kind, const auto& parse) {
    if (known.kind != word) return;
    def.kind = kind;
    if (!text.empty()) def.defaultValue = parse();
  };
  set("int", Int, [&] { return listIn<std::int64_t>(text).front(); });
  set("float", Float, [&] { return listIn<double>(text).front(); });
  set("string", String, [&] { return std::string(text); });
  set("ints", IntList, [&] { return listIn<std::int64_t>(text); });
  set("floats", FloatList, [&] { return listIn<double>(text); });
  set("strings", Any, [&] { return listIn<std::string>(text); });
  set("tensor", Tensor, [] { return AttributeValue(); });
  return def;
}

AttributeDef attributeOf(const Schema::Attribute& known, Versions versions, const OpDef& notes) {
  AttributeDef def = plainAttribute(known);
  def.since = firstWith(versions, [&](const Schema& each) { return each.findAttribute(def.name); });
  if (const auto usual = std::ranges::find(kConventions, known.name, &Convention::name);
      usual != kConventions.end()) {
    def.kind = usual->kind;
    def.defaultElement = usual->defaultElement;
  }
  if (const AttributeDef* note = noteOn(notes.attributes, def.name)) {
    if (note->kind != AttributeKind::Any) def.kind = note->kind;
    if (hasValue(note->defaultValue)) def.defaultValue = note->defaultValue;
    def.since = std::max(def.since, note->since);
    def.isRedundant = note->isRedundant;
    def.choices = note->choices;
  }
  return def;
}

constexpr std::uint64_t maskOf(DType dtype) { return std::uint64_t{1} << static_cast<int>(dtype); }

/// `shared` is the variable of the first operand that is data.
OperandDef::Role roleOf(const Schema::Value& value, const Schema& schema,
                        std::string_view& shared) {
  using enum OperandDef::Role;
  constexpr std::uint64_t kBool = maskOf(DType::Bool),
                          kIndices = maskOf(DType::Int32) | maskOf(DType::Int64);
  if (value.tensors == 0) return Free;
  if ((value.tensors & ~kIndices) == 0) return Index;
  if (value.tensors == kBool && schema.results.front().tensors != kBool) return Condition;
  if (shared.empty()) shared = value.variable;
  return !shared.empty() && value.variable == shared ? Shared : Free;
}

OperandDef operandOf(std::size_t index, Versions versions, const OpDef& notes,
                     std::string_view& shared) {
  const Schema::Value& value = versions.back().operands[index];
  const OperandDef* note = noteOn(notes.operands, value.name);
  OperandDef def = note ? *note : OperandDef(std::string(value.name).c_str());
  if (!def.label.empty()) def.name = std::exchange(def.label, "");
  def.count = value.count;
  if (def.role == OperandDef::Role::Shared) def.role = roleOf(value, versions.back(), shared);

  const auto isOperand = [&](const Schema& each) { return index < each.operands.size(); };
  const auto isAttribute = [&](const Schema& each) { return each.findAttribute(def.name); };
  def.since =
      firstWith(versions, [&](const Schema& each) { return isOperand(each) || isAttribute(each); });
  if (std::ranges::any_of(versions, isAttribute))
    def.attributeBefore = firstWith(versions, isOperand);
  if (isOperand(versions.front())) {
    def.requiredBefore = firstWith(
        versions, [&](const Schema& each) { return each.operands[index].count == value.count; });
  }
  return def;
}

/// The narrowest class that holds what any version allows for the shared operands.
OpDef::Types typesOf(const OpDef& def, Versions versions) {
  const auto first = std::ranges::find(def.operands, OperandDef::Role::Shared, &OperandDef::role);
  const auto index = static_cast<std::size_t>(first - def.operands.begin());
  const auto allows = [&](DType dtype) {
    return std::ranges::any_of(versions, [&](const Schema& each) {
      return index >= each.operands.size() || each.operands[index].allows(Type(dtype));
    });
  };
  using enum OpDef::Types;
  const bool integers = allows(DType::Int32) || allows(DType::UInt8);
  if (!allows(DType::Float32)) return integers ? Integral : Bool;
  return allows(DType::Bool) ? Any : integers ? Numeric : Floating;
}

}  // namespace

OpDef withSchemas(const OpDef& notes, Versions versions, int newestOpset) {
  OpDef def = notes;
  def.schemas = versions.data();
  def.schemaCount = versions.size();
  def.since = std::max(def.since, versions.front().since);
  const auto unread = std::ranges::upper_bound(versions, kNewestOpset, {}, &Schema::since);
  if (!def.isOutdated()) def.until = unread == versions.end() ? newestOpset : unread->since - 1;
  versions = {schemaAt(versions, def.since), schemaAt(versions, def.until) + 1};

  const Schema& newest = versions.back();
  def.operands.clear();
  def.attributes.clear();
  std::string_view shared;
  for (std::size_t index = 0; index < newest.operands.size(); ++index)
    def.operands.push_back(operandOf(index, versions, notes, shared));
  for (const Schema::Attribute& each : newest.attributes) {
    if (each.kind != "graph") def.attributes.push_back(attributeOf(each, versions, notes));
  }
  if (def.types == OpDef::Types::Any) def.types = typesOf(def, versions);
  for (const Schema& each : versions) {
    const bool isList = each.results.back().count == OperandDef::Count::Variadic;
    def.maxResults = std::max(def.maxResults, isList ? OpDef::kAnyNumber : each.results.size());
  }
  for (const OperandDef& note : notes.operands) {
    if (!def.findOperand(note.label.empty() ? note.name : note.label))
      fail("ONNX's {} has no operand '{}'", def.name, note.name);
  }
  for (const AttributeDef& note : notes.attributes) {
    if (!def.findAttribute(note.name)) fail("ONNX's {} has no attribute '{}'", def.name, note.name);
  }
  return def;
}

}  // namespace nom::repr
