#include "Trials.h"

#include <algorithm>

#include "Sizes.h"
#include "nomnigraph/Internal/Schedule.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms {
namespace {

using namespace repr;

std::string describe(const Feeds& feeds, const Spread& spread) {
  constexpr std::size_t kShown = 4;
  std::vector<std::string> parts;
  for (const auto& [name, data] : feeds) {
    if (parts.size() == kShown) {
      parts.push_back(fmt::format("and {} more", feeds.size() - kShown));
      break;
    }
    parts.push_back(name + " " + toString(data));
  }
  if (spread.magnitude != 1)
    parts.push_back(fmt::format("with floats of about {:g}", spread.magnitude));
  if (spread.reach != 0) parts.push_back(fmt::format("with integers up to {}", spread.reach));
  if (!spread.edges.empty()) parts.emplace_back("with values near the rewrites' constants");
  return join(parts, ", ");
}

/// The spreads beyond the ordinary one that make a difference to these inputs.
std::vector<Spread> stretchedSpreads(const Feeds& feeds, std::vector<double> constants) {
  const auto has = [&](bool (*test)(DType)) {
    return std::ranges::any_of(feeds, [&](const auto& feed) { return test(feed.second.dtype()); });
  };
  std::vector<Spread> spreads;
  if (has(isIntegral)) {
    for (const std::int64_t reach : {9, 100'000}) spreads.push_back({.reach = reach});
  }
  if (has(isFloating)) {
    for (const double magnitude : {30.0, 1e-3, 1e3, 1e6}) spreads.push_back({magnitude});
  }
  constants.push_back(0);
  spreads.push_back({.edges = std::move(constants)});
  return spreads;
}

}  // namespace

std::vector<Trial> makeTrials(const NNModule& module, const Ledger& ledger, const Feeds& data,
                              const std::vector<double>& constants) {
  std::vector<Trial> trials;
  const auto add = [&](const Shapes& shapes, const Spread& spread) {
    const std::uint64_t seed = trials.size();
    Feeds feeds = makeInputs(module, shapes, spread, seed, data);
    double magnitude = std::max(spread.magnitude, static_cast<double>(spread.reach));
    for (const double edge : spread.edges) magnitude = std::max({magnitude, std::abs(edge), 2.0});
    std::string description = describe(feeds, spread);
    trials.push_back({std::move(feeds), magnitude, seed, std::move(description)});
  };
  const auto solved = [&](std::int64_t size) {
    return solveShapes(module, ledger, firstShapes(module, {.size = size}, data), data);
  };
  const Shapes small = solved(2);
  add(small, {});
  if (!data.empty()) {
    kernels::bindFeeds(module, trials.front().feeds);
    return trials;
  }
  add(solved(5), {});
  // An axis of size 1 broadcasts.
  if (const Shapes ones = firstShapes(module, {.size = 1, .varySizes = false}, data); ones != small)
    add(ones, {});

  // A few elements can miss what many would show.
  std::int64_t elements = 0;
  for (const auto& feed : trials.front().feeds) elements += feed.second.size();
  const int rounds = elements < 1000 && ledger.size() < 100 ? 8 : 1;
  for (int round = 0; round < rounds; ++round) {
    for (const Spread& spread : stretchedSpreads(trials.front().feeds, constants))
      add(small, spread);
  }
  return trials;
}

}  // namespace nom::transforms
