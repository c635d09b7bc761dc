#include "Folding.h"

#include <algorithm>
#include <numeric>

#include "Labels.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::converters::scene {
namespace {

/// Graphviz lays this many boxes out in about a second.
constexpr std::size_t kMostBoxes = 500;
/// What has to be collapsed anyway is collapsed until it can be read.
constexpr std::size_t kReadableBoxes = 100;
constexpr std::size_t kRuns = 24;
constexpr int kAnyDepth = std::numeric_limits<int>::max();

bool hasMark(const Box& box) {
  if (!box.tally) return box.mark != Mark::None || box.isOutlined || box.isCentre;
  return box.isOutlined || std::ranges::any_of(std::span(box.tally->marks).subspan(1),
                                               [](std::size_t count) { return count > 0; });
}

struct Grouping {
  std::vector<Index> groupOf;
  std::size_t groups = 0;

  std::size_t boxesLeft() const {
    std::vector<bool> isUsed(groups);
    std::size_t count = 0;
    for (const Index group : groupOf) {
      if (group == kNone || !isUsed[group]) ++count;
      if (group != kNone) isUsed[group] = true;
    }
    return count;
  }
};

class Scopes {
 public:
  Scopes(Scene& scene, const std::vector<std::string>& open)
      : scene_(scene), isInside_(scene.frames.size(), open.empty()), isAbove_(scene.frames.size()) {
    for (const std::string& name : open) markOpen(name);
    for (Index frame = 1; frame < scene.frames.size(); ++frame) {
      if (isInside_[scene.frames[frame].parent]) isInside_[frame] = true;
    }
  }

  /// Collapses the scopes of depth `inner` inside the open ones, and of depth `outer` elsewhere.
  Grouping at(int inner, int outer) const {
    std::vector<Index> top(scene_.frames.size(), kNone);
    for (Index index = 1; index < top.size(); ++index) {
      const Frame& frame = scene_.frames[index];
      top[index] = top[frame.parent];
      if (top[index] == kNone && frame.kind == Frame::Kind::Scope && !isAbove_[index] &&
          frame.depth >= (isInside_[index] ? inner : outer))
        top[index] = index;
    }
    Grouping grouping{{}, top.size()};
    for (const Box& box : scene_.boxes) grouping.groupOf.push_back(top[box.frame]);
    return grouping;
  }

  /// The greatest depth that leaves a readable picture, or else the first that shows anything.
  int readableDepth(int outer) const {
    constexpr int kDeepest = 16;
    constexpr std::size_t kTooFew = 8;
    int depth = 1;
    std::size_t boxes = at(depth, outer).boxesLeft();
    for (int next = 2; next <= kDeepest; ++next) {
      const std::size_t more = at(next, outer).boxesLeft();
      if (more > (boxes < kTooFew ? kMostBoxes : std::max(boxes, kReadableBoxes))) break;
      depth = next;
      boxes = more;
    }
    return depth;
  }

  void collapse(const Grouping& grouping) const {
    std::vector<Box> groups;
    for (const Frame& frame : scene_.frames) {
      groups.push_back({.frame = frame.parent,
                        .title = frame.title,
                        .name = frame.path,
                        .tooltip = "--open " + clipped(frame.path, 1000)});
    }
    fold(scene_, grouping.groupOf, std::move(groups));
  }

 private:
  /// A scope answers to its whole name, and to any end of it that starts with a part.
  void markOpen(std::string name) {
    while (name.size() > 1 && name.ends_with('/')) name.pop_back();
    std::vector<std::string> paths;
    std::vector<Index> whole, ends;
    for (Index frame = 1; frame < scene_.frames.size(); ++frame) {
      const std::string& path = scene_.frames[frame].path;
      if (path.empty()) continue;
      if (path == name) whole.push_back(frame);
      if (path.ends_with("/" + name) || path.ends_with("." + name)) ends.push_back(frame);
      paths.push_back(path);
    }
    if (paths.empty())
      fail("there is no scope '{}' to open: no node has a name like /a/b/Op or a.b.op", name);
    if (whole.empty() && ends.empty())
      fail("the model has no scope '{}'{}", name, suggestions(name, paths));
    for (Index frame : whole.empty() ? ends : whole) {
      isInside_[frame] = true;
      for (; frame != 0; frame = scene_.frames[frame].parent) isAbove_[frame] = true;
    }
  }

  Scene& scene_;
  std::vector<bool> isInside_, isAbove_;
};

/// The marked boxes, the ends of the model and, with `withNeighbours`, what is wired to a mark.
std::vector<bool> boxesOfInterest(const Scene& scene, const Links& links, bool withNeighbours) {
  std::vector<bool> kept;
  for (const Box& box : scene.boxes) kept.push_back(hasMark(box) || box.isEnd());
  for (const Wire& wire : scene.wires) {
    if (!withNeighbours || !wire.isInside() || links.isShared(wire)) continue;
    if (hasMark(scene.boxes[wire.from]) || hasMark(scene.boxes[wire.to]))
      kept[wire.from] = kept[wire.to] = true;
  }
  return kept;
}

/// Connected boxes of no interest. Only those that have equally many boxes of interest on the way
/// to them are joined, so that no stretch lies both before and after one.
Grouping quietStretches(const Scene& scene, bool withNeighbours) {
  const Links links(scene);
  const std::vector<bool> kept = boxesOfInterest(scene, links, withNeighbours);
  std::vector<Index> level(kept.size()), leader(kept.size());
  const std::vector<Index> order = links.order();
  for (const Index box : order) {
    for (const Wire* wire : links.into(box)) {
      const bool counts = kept[wire->from] && !scene.boxes[wire->from].isEnd();
      level[box] = std::max(level[box], level[wire->from] + (counts ? 1 : 0));
    }
  }
  // What is needed only later, such as a prepared weight, moves down to its users.
  for (auto box = order.rbegin(); box != order.rend(); ++box) {
    if (kept[*box] || links.outOf(*box).empty()) continue;
    Index latest = kNone;
    for (const Wire* wire : links.outOf(*box)) latest = std::min(latest, level[wire->to]);
    level[*box] = std::max(level[*box], latest);
  }
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](Index box) {
    while (leader[box] != box) box = leader[box] = leader[leader[box]];
    return box;
  };
  for (const Wire& wire : scene.wires) {
    if (wire.isInside() && !kept[wire.from] && !kept[wire.to] && level[wire.from] == level[wire.to])
      leader[find(wire.to)] = find(wire.from);
  }
  Grouping grouping;
  std::vector<Index> numbers(kept.size(), kNone);
  for (Index box = 0; box < kept.size(); ++box) {
    Index& number = numbers[find(box)];
    if (!kept[box] && number == kNone) number = static_cast<Index>(grouping.groups++);
    grouping.groupOf.push_back(number);
  }
  return grouping;
}

/// Equal runs of boxes, in the model's order.
Grouping runs(const Scene& scene) {
  const auto ends = static_cast<std::size_t>(std::ranges::count_if(scene.boxes, &Box::isEnd));
  Grouping grouping{{}, kRuns};
  for (std::size_t index = 0; const Box& box : scene.boxes) {
    const auto run = static_cast<Index>(index++ * kRuns / scene.boxes.size());
    grouping.groupOf.push_back(box.isEnd() && ends <= kRuns ? kNone : run);
  }
  return grouping;
}

/// Folds groups that have no name. Each is known by the first named operator in it.
void foldUnnamed(Scene& scene, const Grouping& grouping, bool showsName) {
  std::vector<Box> groups(grouping.groups, Box{.frame = kNone});
  for (Index index = 0; index < scene.boxes.size(); ++index) {
    const Box& box = scene.boxes[index];
    if (grouping.groupOf[index] == kNone || box.name.empty()) continue;
    Box& group = groups[grouping.groupOf[index]];
    if (!group.tooltip.empty()) continue;
    group.tooltip = box.tally ? box.tooltip : "--around " + clipped(box.name, 1000);
    if (showsName) group.title = "from " + clippedAtStart(box.name, 40);
  }
  fold(scene, grouping.groupOf, std::move(groups));
}

/// How to open the largest group, or the largest of those with a mark.
std::string hintFor(const Scene& scene) {
  const auto weight = [](const Box& box) {
    return box.tally && !box.tooltip.empty() ? std::pair(hasMark(box), box.tally->operators)
                                             : std::pair(false, std::size_t{0});
  };
  const Box& largest = *std::ranges::max_element(scene.boxes, {}, weight);
  return largest.tally && !largest.tooltip.empty()
             ? fmt::format("See a part with {}, or all with --whole.", largest.tooltip)
             : "See all with --whole.";
}

}  // namespace

void collapse(Scene& scene, const PictureOptions& options, bool isDiff) {
  if (options.whole) return;
  const bool isAsked = options.collapse > 0 || !options.open.empty();
  const auto foldsQuietly = [&] {
    for (const bool withNeighbours : {true, false}) {
      const Grouping stretches = quietStretches(scene, withNeighbours);
      if (stretches.boxesLeft() > kMostBoxes / 2) continue;
      foldUnnamed(scene, stretches, false);
      return true;
    }
    return false;
  };
  const bool isAboutMarks =
      options.around.empty() && (isDiff || (scene.boxes.size() > kReadableBoxes && scene.isMuted &&
                                            std::ranges::any_of(scene.boxes, hasMark)));
  if (!isAsked && isAboutMarks && foldsQuietly()) return;
  if (!isAsked && scene.boxes.size() <= kMostBoxes) return;

  const Scopes scopes(scene, options.open);
  const int outer = std::max(options.collapse, 1);
  int inner = options.open.empty() && options.collapse > 0 ? options.collapse : kAnyDepth;
  std::string what;
  if (scopes.at(inner, outer).boxesLeft() > kMostBoxes) {
    inner = std::min(inner, scopes.readableDepth(outer));
    what = fmt::format("scopes of depth {} are collapsed", inner);
  }
  const bool hasScopes = std::ranges::count(scene.frames, Frame::Kind::Scope, &Frame::kind) > 0;
  const Grouping byScope = scopes.at(inner, outer);
  // One box for a scope that has no parts would show less than runs do.
  const bool isFlat = !what.empty() && byScope.boxesLeft() < 8;
  if (!isFlat) scopes.collapse(byScope);
  if (scene.boxes.size() > kMostBoxes) {
    foldUnnamed(scene, runs(scene), true);
    what = "runs of operators are collapsed";
  }
  if (what.empty() && hasScopes) return;
  const std::vector<std::string> remarks =
      what.empty()
          ? std::vector<std::string>{"Nothing is collapsed: no node has a name like /a/b/Op or a.b.op."}
          : std::vector{fmt::format("The model is too large to lay out, so {}.", what),
                        hintFor(scene)};
  std::ranges::copy(remarks, std::back_inserter(scene.remarks));
  if (options.onCollapse) options.onCollapse(join(remarks, " "));
}

std::string suggestions(const std::string& name, const std::vector<std::string>& names,
                        std::vector<std::string> found) {
  constexpr std::size_t kMost = 3;
  for (const std::string& each : names) {
    if (found.size() < kMost && each.find(name) != std::string::npos &&
        std::ranges::count(found, each) == 0)
      found.push_back(each);
  }
  if (found.empty()) return didYouMean(name, names);
  found.resize(std::min(found.size(), kMost));
  const std::string last = "'" + found.back() + "'";
  found.pop_back();
  return fmt::format("; did you mean {}?",
                     found.empty() ? last : "'" + join(found, "', '") + "' or " + last);
}

}  // namespace nom::converters::scene
