// Models and tensors on disk. Input is told by its content, and output by its extension.
//
// An error names the file and what is wrong in it. An output is replaced whole or not at all, also
// when it is the file that the model was read from.
#pragma once

#include <filesystem>
#include <string>

#include "nomnigraph/Representations/Module.h"

namespace nom::converters {

/// ONNX or IR text. Weights stay in the mapped file, which must not be changed in place while the
/// module lives.
repr::NNModule loadModel(const std::filesystem::path& path);

/// `.onnx` or `.ir`. In ONNX, weights go to PATH.data if the model's were external before, or if
/// they exceed 2 GB.
void saveModel(const repr::NNModule& module, const std::filesystem::path& path);

struct NamedTensor {
  std::string name;
  TensorData data;
};

/// Reads NumPy's `.npy`, or an ONNX TensorProto (`.pb`). The elements are aligned.
NamedTensor loadTensor(const std::filesystem::path& path);
void saveTensor(const NamedTensor& tensor, const std::filesystem::path& path);

}  // namespace nom::converters
