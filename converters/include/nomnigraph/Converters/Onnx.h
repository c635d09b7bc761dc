// ONNX models in memory. For files, see Files.h.
//
// What nomnigraph does not understand is kept and written back: operators, attributes, element
// types, functions, metadata. A Constant node is read as a constant, and written as an initializer.
#pragma once

#include <string>

#include "nomnigraph/Representations/Module.h"

namespace nom::converters {

/// The model cannot have external data, as there is no folder to find it in.
repr::NNModule parseOnnx(std::string bytes);
/// Throws if the model exceeds 2 GB.
std::string serializeOnnx(const repr::NNModule& module);

}  // namespace nom::converters
