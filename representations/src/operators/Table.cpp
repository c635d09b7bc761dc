#include <algorithm>
#include <unordered_map>

#include "Bodies.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::repr {
namespace {

struct IndexedTable {
  IndexedTable() {
    using namespace rows;
    for (const auto add : {addPointwise, addActivations, addShapes, addMovement, addReductions,
                           addLinear, addNormalizations, addWindows, addControl, addAttention,
                           addEinsum, addLosses, addRearrangements, addResize}) {
      add(rows);
    }
    for (OpDef& row : rows) {
      row.key = hashName(row.name);
      row.inTable = true;
      byName[row.name].push_back(&row);
    }
  }

  std::vector<OpDef> rows;
  std::unordered_map<std::string_view, std::vector<const OpDef*>> byName;
};

const IndexedTable& table() {
  static const IndexedTable kTable;
  return kTable;
}

}  // namespace

std::string_view OpDef::domain() const {
  const std::size_t separator = name.find("::");
  return std::string_view(name).substr(0, separator == std::string::npos ? 0 : separator);
}

std::string_view OpDef::shortName() const {
  const std::size_t separator = name.find("::");
  return std::string_view(name).substr(separator == std::string::npos ? 0 : separator + 2);
}

const AttributeDef* OpDef::findAttribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &AttributeDef::name);
  return found == attributes.end() ? nullptr : &*found;
}

const OperandDef* OpDef::operandAt(std::size_t index) const {
  if (index < operands.size()) return &operands[index];
  const bool isOpen = !operands.empty() && operands.back().count == OperandDef::Count::Variadic;
  return isOpen ? &operands.back() : nullptr;
}

std::optional<std::size_t> OpDef::findOperand(std::string_view operand) const {
  const auto found = std::ranges::find(operands, operand, &OperandDef::name);
  if (found == operands.end()) return std::nullopt;
  return static_cast<std::size_t>(found - operands.begin());
}

const OpDef* findOperator(std::string_view name, int opset) {
  const auto found = table().byName.find(name);
  if (found == table().byName.end()) return nullptr;
  for (const OpDef* row : found->second) {
    if (row->since <= opset && opset <= row->until) return row;
  }
  return nullptr;
}

const OpDef& operatorNamed(std::string_view name) {
  if (const OpDef* row = findOperator(name)) return *row;
  std::vector<std::string> names;
  for (const OpDef& row : operatorTable()) names.push_back(row.name);
  fail("there is no operator '{}'{}", name, didYouMean(name, names));
}

std::span<const OpDef> operatorTable() { return table().rows; }

std::shared_ptr<const OpDef> defineOperator(OpDef def) {
  const auto shared = std::make_shared<OpDef>(std::move(def));
  shared->key = hashName(shared->name);
  shared->self = shared;
  shared->inTable = false;
  return shared;
}

std::shared_ptr<const OpDef> unknownOperator(std::string_view name) {
  return defineOperator({.name = std::string(name),
                         .operands = {rows::In("inputs").variadic().free()},
                         .maxResults = OpDef::kAnyNumber,
                         .traits = Trait::Unknown});
}

}  // namespace nom::repr
