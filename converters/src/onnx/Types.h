// TypeProto, in both directions.
#pragma once

#include <string>
#include <string_view>

#include "nomnigraph/Representations/Type.h"

namespace nom::onnx {

/// Maps, optionals and sequences of anything but tensors are of the unknown type.
Type decodeType(std::string_view message);
/// Empty if not even the element type is known.
std::string encodeType(const Type& type);

}  // namespace nom::onnx
