// From a module, or some of its operators, to a scene.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "Scene.h"
#include "nomnigraph/Representations/Module.h"

namespace nom::converters::scene {

struct CaptureOptions {
  /// Each value has a box of its own.
  bool showsValues = false;
  /// Lines tell constants apart by their bytes, which means reading all weights.
  bool hashesConstants = false;
  /// The marks of operators and values.
  std::unordered_map<repr::NodeRef, Mark> marks;
  /// Boxes get neither lines nor tooltips.
  bool isBrief = false;
  /// If it is set, the calls of functions for which it is true become frames around their bodies.
  std::function<bool(repr::NodeRef call)> opens;
};

Scene capture(const repr::NNModule& module, const CaptureOptions& options);

/// Costs what these operators and their values do, whatever the size of their module. They get no
/// frames, and wires to other operators have a loose end.
Scene capture(std::span<const repr::NodeRef> ops, const CaptureOptions& options);

/// Whether the operator is drawn as a frame around its block, and has no box.
bool isFrame(repr::NodeRef op);

}  // namespace nom::converters::scene
