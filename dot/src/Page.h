// From a scene to one HTML page, which lays it out itself. dot/page/graph.js reads the data.
#pragma once

#include <string>
#include <vector>

#include "Scene.h"

namespace nom::converters::scene {

/// `isOpen` has the frames that are to be open at the start; if there is none, the page decides.
std::string pageOf(const Scene& scene, const std::vector<bool>& isOpen);

}  // namespace nom::converters::scene
