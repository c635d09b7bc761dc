// How boxes look, and the key that explains them. Labels are Graphviz's HTML-like markup.
#pragma once

#include <string>

#include "Scene.h"
#include "nomnigraph/Converters/detail/DotWriter.h"

namespace nom::converters::scene {

/// These have the same widths, so that text fits its box wherever an SVG is shown.
inline constexpr const char* kFont = "Arial,Liberation Sans,Helvetica,sans-serif";

struct Look {
  DotAttributes attributes;
  std::string label;
};

Look lookOf(const Box& box, bool isMuted);
Look lookOfNote(const Box& box);
/// The colour of a mark's outlines, wires and text.
const char* inkOf(Mark mark);
/// The title, the remarks, and a key to the colours that lists the operators of each. May be empty.
std::string captionOf(const Scene& scene, bool isWide);

}  // namespace nom::converters::scene
