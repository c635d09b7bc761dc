// Saving a user's composite operators as a model's local functions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "Functions.h"
#include "nomnigraph/Representations/Module.h"

namespace nom::onnx {

/// A function has one body for all its calls, but a body in C++ can look at attributes and shapes.
/// This is a copy in which each call that the function would get wrong is replaced by its own body,
/// or nothing if there is no such call. IR text `keepsBlocks`: a composite that is its own block.
std::optional<repr::NNModule> withSpecialCallsInlined(const repr::NNModule& module,
                                                      bool keepsBlocks = false);

struct EncodedFunctions {
  std::vector<std::string> messages;
  bool hasNewOnes = false;
};
/// The module's own functions, and one for each user's operator in it. Adds the domains they need.
EncodedFunctions encodeFunctions(const repr::NNModule& module, Domains& domains);

}  // namespace nom::onnx
