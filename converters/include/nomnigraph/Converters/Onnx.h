// ONNX models in memory. For files, see Files.h.
//
// What nomnigraph does not understand is kept and written back: operators, attributes, element
// types, functions, metadata. A Constant node is read as a constant, and written as an initializer.
#pragma once

#include <string>

#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::converters {

/// The model cannot have external data, as there is no folder to find it in.
repr::NNModule parseOnnx(std::string bytes, const repr::Registry& registry = {});
/// Throws if the model exceeds 2 GB, or has an operator or a type that its opset does not allow.
std::string serializeOnnx(const repr::NNModule& module);

}  // namespace nom::converters
