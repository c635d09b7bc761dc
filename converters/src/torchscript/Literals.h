// The values of attributes in IR text, in both directions.
#pragma once

#include <string>
#include <string_view>

#include "nomnigraph/Representations/Attributes.h"
#include "nomnigraph/Representations/Type.h"

namespace nom::torchscript {

/// Reads all of `text`, or throws a SyntaxError. A tensor that states no type has `resultType`.
/// `opaque("bytes")` gives an attribute with only `preserved`. The name is left empty.
repr::Attribute readLiteral(std::string_view text, const Type& resultType = {});

/// With `asFloat32`, floats have only the digits that ONNX keeps.
std::string spell(const repr::AttributeValue& value, bool asFloat32);

/// Whether its elements are printed as numbers, rather than as Base64.
bool isShort(const TensorData& data);
/// "{1., 2.5}", or "{"AACAPw=="}".
std::string spellElements(const TensorData& data);

}  // namespace nom::torchscript
