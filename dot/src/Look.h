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

struct Colours {
  const char *name, *fill, *ink;
  const char* text = "#1f2933";
  /// Goes before a title, so that a mark does not depend on its colour.
  const char* sign = "";
};

const Colours& coloursOf(Family family);
const Colours& coloursOf(Mark mark);
const Colours& coloursOfRegion(std::size_t region);
const Colours& coloursOf(const Box& box, bool isMuted);
/// "8 MatMul, 12 Add": the commonest first or, `byFamily`, the costly families first.
std::string contentsOf(const Tally& tally, std::size_t most, std::string_view separator,
                       bool byFamily = false);

Look lookOf(const Box& box, const Scene& scene);
Look lookOfNote(const Box& box);
/// The colour of a mark's outlines, wires and text.
const char* inkOf(Mark mark);
/// The title, the remarks, and a key to the colours that lists the operators of each. May be empty.
std::string captionOf(const Scene& scene, bool isWide);

}  // namespace nom::converters::scene
