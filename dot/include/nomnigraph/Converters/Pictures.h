// Pictures of a model.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Representations/Module.h"

namespace nom::converters {

struct PictureOptions {
  enum class View : std::uint8_t {
    /// Operators, with types on the edges and constants inside their user's box.
    Operators,
    /// The bipartite graph as it is: operators and values.
    Dataflow,
    /// Basic blocks that list their operators, with T and F on the edges of a branch.
    ControlFlow,
  };
  View view = View::Operators;
  /// If set, only the operators within `depth` steps of the operator or value of this name.
  std::string around;
  int depth = 3;
  /// Operators to draw with a heavy outline.
  std::vector<repr::NodeRef> marked;
};

/// Graphviz text. The same module gives the same bytes.
std::string drawModel(const repr::NNModule& module, const PictureOptions& options = {});

/// Writes Graphviz text to a `.dot` file, or has Graphviz render it to `.svg`, `.png` or `.pdf`.
/// Throws if Graphviz is missing, fails or takes longer than `timeLimit`.
void savePicture(std::string_view dot, const std::filesystem::path& path,
                 std::chrono::milliseconds timeLimit = std::chrono::minutes(1));

}  // namespace nom::converters
