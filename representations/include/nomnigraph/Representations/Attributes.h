// The named settings of an operator.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "nomnigraph/Representations/TensorData.h"

namespace nom::repr {

using Ints = std::vector<std::int64_t>;
using Floats = std::vector<double>;
using Strings = std::vector<std::string>;

/// Inside the body of a function: whatever the caller gives for its attribute `name`.
struct AttributeRef {
  std::string name;
  /// The ONNX attribute type.
  int type = 0;
  bool operator==(const AttributeRef&) const = default;
};

/// `std::monostate` stands for no value, or for one that only a file format understands.
using AttributeValue = std::variant<std::monostate, std::int64_t, double, std::string, Ints, Floats,
                                    Strings, TensorData, AttributeRef>;

struct Attribute {
  std::string name;
  AttributeValue value;
  /// The attribute as its file had it, where `value` cannot say it all. It is written back as is.
  std::string preserved;
};

using Attributes = std::vector<Attribute>;

inline bool hasValue(const AttributeValue& value) { return value.index() != 0; }

/// As a rules file would spell it: 1, 0.5, "tanh", [0, 2].
std::string toString(const AttributeValue& value);

}  // namespace nom::repr
