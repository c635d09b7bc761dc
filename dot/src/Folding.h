// Makes a scene small enough to lay out and to read.
#pragma once

#include "Scene.h"
#include "nomnigraph/Converters/Pictures.h"

namespace nom::converters::scene {

/// Collapses what the options ask for, and then what has to be. `isDiff` also collapses the
/// stretches without a mark in a scene that is small.
void collapse(Scene& scene, const PictureOptions& options, bool isDiff);

/// Collapses nothing, but gives the scene frames of which none has too many parts to lay out.
/// Returns, for each, whether the options ask for it to be open. If the first is not, the page
/// chooses.
std::vector<bool> arrangeForPage(Scene& scene, const PictureOptions& options);

/// "; did you mean 'a', 'b' or 'c'?", with the nearest name and those that hold `name`; or "".
std::string suggestions(const std::string& name, const std::vector<std::string>& names,
                        std::vector<std::string> found = {});

}  // namespace nom::converters::scene
