// Graphviz, run as a process with no shell in between.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace nom::converters {

/// The pictures of all graphs in `dot`, one after the other. Throws if Graphviz is missing, fails
/// or takes too long; `advice` ends the message in the first case.
std::string render(std::string_view dot, const std::string& format,
                   std::chrono::milliseconds timeLimit, std::string_view advice);

}  // namespace nom::converters
