// ModelProto, in both directions.
#pragma once

#include <filesystem>

#include "Tensors.h"
#include "nomnigraph/Representations/Module.h"

namespace nom::onnx {

repr::NNModule readModel(Source source);
/// Returns the data file, if there is one.
std::filesystem::path writeModel(const repr::NNModule& module, const std::filesystem::path& path);

}  // namespace nom::onnx
