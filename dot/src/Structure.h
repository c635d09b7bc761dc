// Gives a scene the frames that its graph suggests, beside those that names gave it.
#pragma once

#include "Scene.h"

namespace nom::converters::scene {

/// Marks the main path. With `findsStacks`, layers that repeat get frames, and so does what is
/// prepared for all of them. Then it untangles the frames.
void findStructure(Scene& scene, bool findsStacks);

/// Cuts scopes into pieces until no path leaves a frame and comes back to it, so that any frames
/// can be collapsed without making a cycle. A frame with more than `mostParts` boxes and frames
/// directly in it gets runs of them as inner frames. Empty frames go.
void untangle(Scene& scene, std::size_t mostParts = SIZE_MAX);

/// For each frame, the outermost layer around it that is not the first of its stack, or kNone.
std::vector<Index> laterLayers(const Scene& scene);
/// Drops those layers. The first then stands for them, and its boxes have the time of all.
void showOneLayer(Scene& scene);

/// For each frame, what is in it at any depth.
std::vector<Tally> talliesOfFrames(const Scene& scene);

}  // namespace nom::converters::scene
