// From a scene to Graphviz text.
#pragma once

#include <string>

#include "Scene.h"

namespace nom::converters::scene {

struct PaintOptions {
  bool leftToRight = false;
  /// The title, the remarks and the key to the colours.
  bool hasCaption = true;
};

std::string paint(const Scene& scene, const PaintOptions& options);

}  // namespace nom::converters::scene
