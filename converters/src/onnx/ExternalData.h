// External tensors, wherever in a message they lie: in functions, sparse tensors, lists of tensors
// and training graphs too.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "Tensors.h"

namespace nom::onnx {

enum class Message : std::uint8_t {
  Model,
  Training,
  Function,
  Graph,
  Node,
  Attribute,
  Sparse,
  Tensor
};

/// The message with the data of each external tensor brought in. It is for bytes that are written
/// back as they are, which must not depend on the files around the model.
std::string withDataInside(std::string_view message, Message kind, Source& source);

/// The data files that a model names. Throws if the bytes are no protobuf.
std::set<std::string_view> dataLocations(std::string_view model);

}  // namespace nom::onnx
