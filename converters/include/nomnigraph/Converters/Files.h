// Models and tensors on disk. Input is told by its content, and output by its extension.
//
// An error names the file and what is wrong in it. An output is replaced whole or not at all, also
// when it is the file that the model was read from.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::converters {

enum class Weights : bool {
  /// They stay in the mapped file, which must not be changed in place while the module lives.
  Mapped,
  /// They are mapped from a copy of the file, which has no name and lies in the temporary folder.
  Snapshot,
};

/// ONNX or IR text. A node whose operator the registry lacks is kept as an unknown one.
repr::NNModule loadModel(const std::filesystem::path& path, const repr::Registry& registry = {},
                         Weights weights = Weights::Mapped);

/// `.onnx` or `.ir`. In ONNX, weights go to a data file if the model's were external before, or if
/// they exceed 2 GB. That file is returned: PATH.data, or PATH.1.data and so on where another model
/// may need the name. Without one the result is empty.
std::filesystem::path saveModel(const repr::NNModule& module, const std::filesystem::path& path);

struct NamedTensor {
  std::string name;
  TensorData data;
};

/// Reads NumPy's `.npy`, or an ONNX TensorProto (`.pb`). The elements are aligned.
NamedTensor loadTensor(const std::filesystem::path& path);
/// Reads the arrays of NumPy's `.npz`, compressed or not.
std::vector<NamedTensor> loadTensors(const std::filesystem::path& path);
void saveTensor(const NamedTensor& tensor, const std::filesystem::path& path);

}  // namespace nom::converters
