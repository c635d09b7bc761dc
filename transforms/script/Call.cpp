#include "Call.h"

#include <algorithm>
#include <array>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;
using enum DType;

// Indexed by PyTorch's ScalarType.
constexpr std::array kScalarTypes{UInt8,   Int8,    Int16,   Int32,   Int64,   Float16,
                                  Float32, Float64, Unknown, Unknown, Unknown, Bool,
                                  Unknown, Unknown, Unknown, BFloat16};

}  // namespace

DType promoteInTiers(const std::array<DType, 3>& tiers) {
  DType result = Unknown;
  for (const DType tier : tiers) {
    if (result == Unknown || (tier != Unknown && categoryOf(tier) > categoryOf(result))) {
      result = tier;
    }
  }
  return result;
}

int categoryOf(DType dtype) { return isFloating(dtype) ? 2 : dtype == Bool ? 0 : 1; }

DType promoteTypes(DType a, DType b) {
  if (a == Unknown || b == Unknown || a == b) return a == Unknown ? b : a;
  if (categoryOf(a) != categoryOf(b)) return categoryOf(a) > categoryOf(b) ? a : b;
  if (bitsOf(a) == bitsOf(b) && isHalf(a)) return Float32;
  for (const DType each : {a, b}) {
    if (isUnsigned(each) && each != UInt8) fail("PyTorch does not promote {}", toString(each));
  }
  return bitsOf(a) == bitsOf(b) ? Int16 : bitsOf(a) > bitsOf(b) ? a : b;
}

DType working(DType dtype) { return isHalf(dtype) ? Float32 : dtype == Bool ? Int32 : dtype; }

std::int64_t scalarTypeOf(DType dtype) {
  const auto* found = std::ranges::find(kScalarTypes, dtype);
  if (found == kScalarTypes.end()) fail("the type {} has no number here", toString(dtype));
  return found - kScalarTypes.begin();
}

Kind Call::kind(std::size_t index) const {
  return index < operands.size() ? operands[index]->kind : Kind::None;
}

bool Call::hasTensor() const {
  return std::ranges::count(operands, Kind::Tensor, &Object::kind) > 0;
}

const Object& Call::object(std::size_t index, std::initializer_list<Kind> kinds) const {
  if (std::ranges::count(kinds, kind(index)) > 0) return *operands.at(index);
  fail("operand {} is {}, but must be {}", index + 1, describe(kind(index)),
       join(kinds, " or ", describe));
}

NodeRef Call::valueAs(std::size_t index, DType dtype) {
  return cast(object(index, {Kind::Tensor, Kind::Number}).value, dtype);
}

NodeRef Call::indexAt(std::size_t index) const {
  const NodeRef value = numberAt(index);
  if (dtypeOf(value) != Int64) fail("operand {} must be an int", index + 1);
  return value;
}

const TensorData& Call::known(std::size_t index, NodeRef value) const {
  const TensorData* data = nn::getConstant(value);
  if (!data) fail("operand {} is computed at run time, but must be known ahead", index + 1);
  return *data;
}

std::int64_t Call::intAt(std::size_t index) const { return known(index, indexAt(index)).intAt(0); }

double Call::floatAt(std::size_t index, double fallback) const {
  return has(index) ? known(index, numberAt(index)).doubleAt(0) : fallback;
}

Ints Call::intsAt(std::size_t index) const {
  return kind(index) == Kind::Number ? Ints{intAt(index)} : known(index, listAt(index)).toInts();
}

std::string Call::textAt(std::size_t index, const char* fallback) const {
  return has(index) ? object(index, {Kind::Text}).text : fallback;
}

DType Call::dtypeAt(std::size_t index, DType fallback) const {
  if (!has(index)) return fallback;
  const auto code = static_cast<std::size_t>(intAt(index));
  if (code >= kScalarTypes.size() || kScalarTypes[code] == Unknown) {
    fail("PyTorch's element type {} is not supported", intAt(index));
  }
  return kScalarTypes[code];
}

DType Call::promoted(std::initializer_list<std::size_t> indices) const {
  const auto promote = [&](bool unwrap, bool unrankedHaveAxes) {
    std::array<DType, 3> tiers{};
    for (const std::size_t index : indices) {
      if (!has(index)) continue;
      const Object& operand = object(index, {Kind::Tensor, Kind::Number});
      const Type& type = nn::getType(operand.value);
      const bool isNumber = operand.kind == Kind::Number || (operand.isWrapped && unwrap);
      const bool hasAxes = type.hasRank() ? type.rank() > 0 : unrankedHaveAxes;
      DType& tier = tiers[isNumber ? 2 : hasAxes ? 0 : 1];
      tier = promoteTypes(tier, type.dtype());
    }
    // Beside a tensor, a Python float counts as PyTorch's default type.
    if (hasTensor() && tiers[2] == Float64) tiers[2] = Float32;
    return promoteInTiers(tiers);
  };
  // A trace prints a Python number and a real tensor of rank 0 alike; only the result tells.
  const NodeRef result = nn::getOutput(source);
  const bool unwrap = !result || promote(false, true) != dtypeOf(result);
  if (promote(unwrap, true) != promote(unwrap, false)) {
    fail("the type of its result depends on a rank that is not known");
  }
  return promote(unwrap, true);
}

const AttributeValue& Call::attribute(std::string_view name) const {
  return nn::get<NeuralNetOperator>(source)->getAttribute(name);
}

std::int64_t Call::intAttribute(std::string_view name) const {
  return nn::get<NeuralNetOperator>(source)->getInt(name);
}

void Table::put(std::string_view names, const Row& row) {
  while (!names.empty()) {
    const std::string name(names.substr(0, names.find(' ')));
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    rows_.emplace(name.find("::") == std::string::npos ? "aten::" + name : name, row);
  }
}

void Table::add(std::string_view names, std::size_t least, std::size_t most,
                std::function<Item(Call&)> lower) {
  put(names, {least, most, std::move(lower)});
}

void Table::addView(std::string_view names, std::size_t least, std::size_t most,
                    std::function<Item(Call&)> lower) {
  put(names, {least, most, std::move(lower), true});
}

const Row* Table::find(std::string_view kind) const {
  auto found = rows_.find(kind);
  if (found == rows_.end() && kind.ends_with('_'))
    found = rows_.find(kind.substr(0, kind.size() - 1));
  return found == rows_.end() ? nullptr : &found->second;
}

const Table& table() {
  static const Table kTable = [] {
    Table all;
    for (const auto add : {addArithmetic, addActivations, addReductions, addLayers, addMovement,
                           addCreation, addContainers}) {
      add(all);
    }
    return all;
  }();
  return kTable;
}

}  // namespace nom::transforms::lowering
