// Two scenes as one, with what differs marked.
#pragma once

#include <vector>

#include "Scene.h"

namespace nom::converters::scene {

/// For each box of `before`, the box of `after` that it became, or kNone. Only inputs and outputs
/// are ever told by name. It is a heuristic: a poor pair shows as a change, and never hides one.
std::vector<Index> pairBoxes(const Scene& before, const Scene& after);

/// The scenes must have been captured with `hashesConstants`.
Scene overlay(Scene before, Scene after);

}  // namespace nom::converters::scene
