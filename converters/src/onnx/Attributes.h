// AttributeProto, in both directions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "Tensors.h"
#include "nomnigraph/Representations/Operators.h"

namespace nom::onnx {

struct DecodedAttribute {
  repr::Attribute attribute;
  /// Encoded GraphProtos, which become blocks.
  std::vector<std::string_view> graphs;
  bool isList = false;
};

/// With `keepBytes`, the attribute will be written back exactly as it came.
DecodedAttribute decodeAttribute(std::string_view message, Source& source, bool keepBytes);
std::string encodeAttribute(const repr::Attribute& attribute);
/// ONNX's number for the type of a value.
int attributeTypeOf(const repr::AttributeValue& value);

}  // namespace nom::onnx
