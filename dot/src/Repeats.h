// Stretches of a sequence that repeat themselves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace nom::converters::scene {

/// Each item in [start, end) equals the one that lies `period` further, if that is inside too.
struct Repeat {
  std::size_t start = 0, end = 0, period = 1;

  std::size_t count() const { return (end - start) / period; }
};

/// Those that occur at least twice in a row, the ones that save most first. They may overlap. Only
/// the commonest periods are tried, which keeps the time linear.
std::vector<Repeat> findRepeats(std::span<const std::uint64_t> items);

}  // namespace nom::converters::scene
