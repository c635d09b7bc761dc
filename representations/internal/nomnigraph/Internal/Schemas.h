// What ONNX's registry says of each version of each operator. The facts are in schemas.txt, which
// tools/schemas.py writes.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "nomnigraph/Representations/Operators.h"

namespace nom::repr {

struct Schema {
  /// An operand or a result.
  struct Value {
    /// True also where too little is known of the type.
    bool allows(const Type& type) const;

    std::string_view name;
    /// Values with one variable have one type. It may be empty.
    std::string_view variable;
    OperandDef::Count count = OperandDef::Count::One;
    /// Bit N stands for the element type N.
    std::uint64_t tensors = 0, sequences = 0;
  };
  struct Attribute {
    std::string_view name, kind, defaultValue;
    bool isRequired = false;
  };

  const Attribute* findAttribute(std::string_view name) const;

  int since = 0;
  bool isDeprecated = false;
  std::vector<Value> operands, results;
  std::vector<Attribute> attributes;
};

/// The oldest first. There are none for a name that ONNX does not have.
std::span<const Schema> schemasOf(std::string_view name);
inline std::span<const Schema> schemasOf(const OpDef& def) {
  return def.isStandard() ? std::span(def.schemas, def.schemaCount) : schemasOf(def.name);
}
/// The table may be ahead of kNewestOpset, up to which somebody has read what each version means.
int newestOpsetOfSchemas();
/// The version that holds at `opset`, or null.
const Schema* schemaAt(std::span<const Schema> versions, int opset);

/// Completes an operator from its versions. Of the operands and attributes in `notes`, which are
/// found by name, it keeps what a schema cannot say: that a list holds axes, or a string's choices.
/// It lasts up to the opset `newest`, but ends before any version after kNewestOpset.
OpDef withSchemas(const OpDef& notes, std::span<const Schema> versions, int newest);

}  // namespace nom::repr
