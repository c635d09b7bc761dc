// Pictures of a model, and of what differs between two. docs/pictures.md says how to read them.
//
// Drawing gives Graphviz text, needs no Graphviz, and takes time linear in the model. The same
// input gives the same bytes, and a name stays text whatever it holds.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nomnigraph/Representations/Module.h"

namespace nom::converters {

/// Nodes to colour, with the rest of the picture in grey. A constant colours its users' line for
/// it, and any other value the box that it comes from.
struct Highlight {
  /// Where a node has several, the last of these wins.
  enum class Kind : std::uint8_t { NearMiss, Obstacle, Match };
  Kind kind = Kind::Match;
  std::vector<repr::NodeRef> nodes;
  /// Written beside the first node.
  std::string note;
};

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
  /// The result is one HTML page to explore, and no Graphviz text. Not for the view `ControlFlow`.
  bool isPage = false;
  /// If set, only the operators within `depth` steps of the operator or value of this name.
  std::string around;
  int depth = 3;
  /// Operators to draw with a heavy outline.
  std::vector<repr::NodeRef> marked;
  std::vector<Highlight> highlights;
  /// Lists of operators. Each gets a colour and a number, and all other operators are grey.
  std::vector<std::vector<repr::NodeRef>> regions;
  /// The seconds that operators take, to be written into their boxes.
  std::vector<std::pair<repr::NodeRef, double>> times;

  /// Each scope of this depth becomes one box; `/a/b/Op` and `a.b.op` are in one of depth 2.
  /// With 0, layers that repeat are drawn once, and a large picture is collapsed to an overview.
  int collapse = 0;
  /// Scopes and functions to show the inside of, with the others collapsed.
  std::vector<std::string> open;
  /// Collapses nothing, however large the picture.
  bool whole = false;

  bool leftToRight = false;
  std::string title;
  /// Is told what was collapsed unasked, and how to open it. The picture says so too.
  std::function<void(std::string_view)> onCollapse;
};

/// Throws, with the nearest names, if the module lacks a node or scope that the options name.
std::string drawModel(const repr::NNModule& module, const PictureOptions& options = {});

/// A scope, a stack of layers that are alike, or one operator with a good share of the weights.
struct OutlinePart {
  /// Each part follows the one that it is in, whose depth is one less.
  std::size_t depth = 0;
  std::string title;
  /// Of a stack; else 0. Its figures are those of all layers, and those of its parts are for one.
  std::size_t layers = 0;
  std::size_t operators = 0;
  /// The elements of weights; and the multiply-adds of products and convolutions, with each size
  /// that varies taken as 1.
  double parameters = 0, multiplyAdds = 0;
};

/// The whole model, and then its parts as a picture has them, as deep as about 40 of them reach.
std::vector<OutlinePart> outline(const repr::NNModule& module);

struct DiffPicture {
  std::string dot;
  /// Operators, inputs and outputs. One has changed if its attributes, constants or type have, or
  /// if it reads another of the values that both models have.
  std::size_t removed = 0, added = 0, changed = 0;
};

/// Both models in one picture, with unchanged stretches collapsed. Operators are paired by what
/// they do and how they are connected, never by name. Only for the view `Operators`.
DiffPicture drawDiff(const repr::NNModule& before, const repr::NNModule& after,
                     const PictureOptions& options = {});

/// Has Graphviz render its text as SVG. Throws as `savePicture` does.
std::string renderSvg(std::string_view dot,
                      std::chrono::milliseconds timeLimit = std::chrono::minutes(1));

/// Writes a page to `.html` and Graphviz text to `.dot`, or has Graphviz render it to `.svg`,
/// `.png` or `.pdf`. Throws if Graphviz is missing, fails or takes longer than `timeLimit`.
void savePicture(std::string_view dot, const std::filesystem::path& path,
                 std::chrono::milliseconds timeLimit = std::chrono::minutes(1));

}  // namespace nom::converters
