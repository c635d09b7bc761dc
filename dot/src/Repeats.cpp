#include "Repeats.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace nom::converters::scene {

std::vector<Repeat> findRepeats(std::span<const std::uint64_t> items) {
  constexpr std::size_t kMostPeriods = 64;
  // Nearly every layer has an item that it has only once, which comes again one period later.
  std::unordered_map<std::uint64_t, std::size_t> lastSeen;
  std::map<std::size_t, std::size_t> distances;
  for (std::size_t at = 0; at < items.size(); ++at) {
    const auto [entry, isNew] = lastSeen.try_emplace(items[at], at);
    if (!isNew) ++distances[at - std::exchange(entry->second, at)];
  }
  std::vector<std::pair<std::size_t, std::size_t>> periods(distances.begin(), distances.end());
  std::ranges::stable_sort(periods, std::greater(), [](const auto& each) { return each.second; });
  periods.resize(std::min(periods.size(), kMostPeriods));

  std::vector<Repeat> repeats;
  for (const auto& [period, occurrences] : periods) {
    for (std::size_t start = 0, at = 0; at + period < items.size(); start = ++at) {
      while (at + period < items.size() && items[at] == items[at + period]) ++at;
      if (at - start >= period) repeats.push_back({start, at + period, period});
    }
  }
  std::ranges::stable_sort(repeats, std::greater(), [](const Repeat& each) {
    return std::pair((each.count() - 1) * each.period, each.count());
  });
  return repeats;
}

}  // namespace nom::converters::scene
