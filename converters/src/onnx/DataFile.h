// Replacing a model together with its data file.
//
// At every moment the model on disk is whole and has its own weights, whatever other writers do. A
// data file is replaced or deleted only if the model that is replaced uses it, and no other does.
#pragma once

#include <filesystem>
#include <string_view>

#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::onnx {

using Sink = FunctionRef<void(std::string_view)>;

/// `streamGraph` gets the name of the data file. Returns that file.
std::filesystem::path writeWithDataFile(const std::filesystem::path& path,
                                        const repr::ModelInfo& source,
                                        FunctionRef<void(Sink)> streamData,
                                        FunctionRef<void(std::string_view, Sink)> streamGraph);

}  // namespace nom::onnx
