// ModelProto, in both directions.
#pragma once

#include <filesystem>

#include "Tensors.h"
#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::onnx {

repr::NNModule readModel(Source source, const repr::Registry& registry);
/// Returns the data file, if there is one.
std::filesystem::path writeModel(const repr::NNModule& module, const std::filesystem::path& path);

}  // namespace nom::onnx
