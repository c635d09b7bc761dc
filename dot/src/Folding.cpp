#include "Folding.h"

#include <algorithm>
#include <bitset>
#include <numeric>
#include <ranges>

#include "Labels.h"
#include "Structure.h"
#include "Units.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::converters::scene {
namespace {

/// Graphviz lays this many boxes out in about a second.
constexpr std::size_t kMostBoxes = 500;
/// A larger model is shown as an overview: without arithmetic on sizes, and with scopes collapsed.
constexpr std::size_t kMostBoxesInDetail = 70;
/// What has to be collapsed anyway is collapsed until it can be read.
constexpr std::size_t kBoxesAtAGlance = 40, kTooFewBoxes = 8;
/// Among more boxes than this, a few coloured ones are hard to find.
constexpr std::size_t kReadableBoxes = 100;
constexpr std::size_t kRuns = 24;
/// This many connected operators between collapsed scopes would draw the eye from those.
constexpr std::size_t kLongStretch = 8;
constexpr int kAnyDepth = std::numeric_limits<int>::max();

std::size_t sizesIn(const Tally& tally) {
  std::size_t count = 0;
  for (const auto& [kind, each] : tally.kinds) count += kind.first == Family::Size ? each : 0;
  return count;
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

/// A scope answers to its whole name, and to any end of it that starts with a part.
std::vector<Index> framesNamed(const Scene& scene, std::string name) {
  while (name.size() > 1 && name.ends_with('/')) name.pop_back();
  std::vector<std::string> paths;
  std::vector<Index> whole, ends;
  for (Index frame = 1; frame < scene.frames.size(); ++frame) {
    const std::string& path = scene.frames[frame].path;
    if (path.empty()) continue;
    if (path == name) whole.push_back(frame);
    if (path.ends_with("/" + name) || path.ends_with("." + name) || path.ends_with("::" + name))
      ends.push_back(frame);
    paths.push_back(path);
  }
  if (paths.empty())
    fail("there is no scope '{}' to open: no node has a name like /a/b/Op or a.b.op", name);
  if (whole.empty() && ends.empty())
    fail("the model has no scope '{}'{}", name, suggestions(name, paths));
  return whole.empty() ? ends : whole;
}

class Scopes {
 public:
  Scopes(Scene& scene, const std::vector<std::string>& open)
      : scene_(scene),
        isInside_(scene.frames.size(), open.empty()),
        isAbove_(scene.frames.size()),
        isNamed_(scene.frames.size()) {
    for (const std::string& name : open) {
      for (const Index frame : framesNamed(scene, name)) {
        isInside_[frame] = isNamed_[frame] = true;
        keepOpen(frame);
      }
    }
    if (open.empty()) openLargeStacks();
    for (Index frame = 1; frame < scene.frames.size(); ++frame) {
      if (isInside_[scene.frames[frame].parent]) isInside_[frame] = true;
    }
    measure();
  }

  /// Collapses the scopes of depth `inner` inside the open ones, and of depth `outer` elsewhere.
  /// Inside, also those of up to `size` boxes.
  Grouping at(int inner, int outer, std::size_t size = 0) const {
    std::vector<Index> top(scene_.frames.size(), kNone);
    for (Index index = 1; index < top.size(); ++index) {
      const Frame& frame = scene_.frames[index];
      top[index] = top[frame.parent];
      const bool isSmall =
          sizes_[index] <= size || (size > 0 && frame.origin == Frame::Origin::Aside);
      if (top[index] == kNone && frame.kind == Frame::Kind::Scope && !isAbove_[index] &&
          (isInside_[index] ? frame.depth >= inner || isSmall : frame.depth >= outer))
        top[index] = index;
    }
    Grouping grouping{{}, top.size()};
    for (const Box& box : scene_.boxes) grouping.groupOf.push_back(top[box.frame]);
    return grouping;
  }

  /// For each frame, whether it has a collapsed scope in it and was not asked for by name.
  std::vector<bool> framesBetween(const Grouping& grouping) const {
    std::vector<bool> holdsGroup(scene_.frames.size());
    for (const Index group : grouping.groupOf) {
      if (group != kNone && scene_.frames[group].origin == Frame::Origin::Name)
        holdsGroup[scene_.frames[group].parent] = true;
    }
    for (auto frame = static_cast<Index>(holdsGroup.size()); frame-- > 1;) {
      if (holdsGroup[frame]) holdsGroup[scene_.frames[frame].parent] = true;
      if (isNamed_[frame]) holdsGroup[frame] = false;
    }
    // A layer is what the picture is about, and none of it is a mere stretch.
    std::vector<bool> isInLayer(holdsGroup.size());
    for (Index index = 1; index < holdsGroup.size(); ++index) {
      const Frame& frame = scene_.frames[index];
      isInLayer[index] = isInLayer[frame.parent] || frame.origin == Frame::Origin::Layer;
      if (isInLayer[index]) holdsGroup[index] = false;
    }
    return holdsGroup;
  }

  /// About how many boxes are left once the long stretches between scopes are collapsed too.
  std::size_t boxesLeft(const Grouping& grouping) const {
    const std::vector<bool> isBetween = framesBetween(grouping);
    std::vector<std::size_t> loose(isBetween.size());
    std::size_t boxes = grouping.boxesLeft();
    for (Index index = 0; const Box& box : scene_.boxes) {
      if (grouping.groupOf[index++] == kNone && isBetween[box.frame] &&
          ++loose[box.frame] > kLongStretch)
        --boxes;
    }
    return boxes;
  }

  /// Opens scopes from the largest down while the picture stays readable, or shows next to nothing.
  Grouping readable(int inner, int outer) const {
    Grouping best = at(inner, outer, scene_.boxes.size());
    std::size_t boxes = boxesLeft(best);
    for (std::size_t size = scene_.boxes.size(); size > 1; size = size * 2 / 3) {
      Grouping finer = at(inner, outer, size);
      const std::size_t more = boxesLeft(finer);
      if (more > (boxes < kTooFewBoxes ? kMostBoxes : std::max(boxes, kBoxesAtAGlance))) break;
      best = std::move(finer);
      boxes = more;
    }
    return best;
  }

  void collapse(const Grouping& grouping) const {
    std::vector<Box> groups;
    std::vector<Tally> unseen(scene_.frames.size());
    for (auto index = static_cast<Index>(unseen.size()); index-- > 1;) {
      if (scene_.frames[index].unseen) unseen[index] += *scene_.frames[index].unseen;
      unseen[scene_.frames[index].parent] += unseen[index];
    }
    for (Index index = 0; const Frame& frame : scene_.frames) {
      const bool isStack = frame.origin == Frame::Origin::Stack;
      const std::string& path = scene_.frames[isStack ? index + 1 : index].path;
      groups.push_back({.frame = frame.parent,
                        .title = isStack ? titleOfStack(frame) : frame.title,
                        .name = path,
                        .tooltip = "--open " + clipped(path, 1000),
                        .tally = std::make_shared<Tally>(std::move(unseen[index]))});
      ++index;
    }
    fold(scene_, grouping.groupOf, std::move(groups));
  }

 private:
  /// The items of a list, such as "layer.0" and "layer.1", all get the size of the largest, so that
  /// they open together.
  void measure() {
    sizes_.resize(scene_.frames.size());
    for (const Box& box : scene_.boxes) ++sizes_[box.frame];
    for (auto frame = static_cast<Index>(sizes_.size()); frame-- > 1;)
      sizes_[scene_.frames[frame].parent] += sizes_[frame];
    std::map<std::pair<Index, std::string>, std::size_t> largest;
    const auto ofList = [&](Index index) -> std::size_t& {
      const Frame& frame = scene_.frames[index];
      return largest[{frame.parent,
                      frame.title.substr(0, frame.title.find_first_of("0123456789"))}];
    };
    for (Index frame = 1; frame < sizes_.size(); ++frame)
      ofList(frame) = std::max(ofList(frame), sizes_[frame]);
    for (Index frame = 1; frame < sizes_.size(); ++frame)
      sizes_[frame] = std::max<std::size_t>(ofList(frame), 1);
  }

  void keepOpen(Index frame) {
    for (; frame != 0; frame = scene_.frames[frame].parent) isAbove_[frame] = true;
  }

  /// A stack that is a good part of the model is what the picture is about.
  void openLargeStacks() {
    const std::vector<Tally> tallies = talliesOfFrames(scene_);
    for (Index frame = 1; frame < tallies.size(); ++frame) {
      const std::size_t shown = tallies[frame].operators;
      if (scene_.frames[frame].origin == Frame::Origin::Stack && shown <= kMostBoxes / 2 &&
          5 * shown * scene_.frames[frame].layers >= scene_.total.operators - sizesIn(scene_.total))
        keepOpen(frame + 1);
    }
  }

  Scene& scene_;
  std::vector<bool> isInside_, isAbove_, isNamed_;
  std::vector<std::size_t> sizes_;
};

/// The marked boxes, the ends of the model and, with `withNeighbours`, what is wired to a mark.
std::vector<bool> boxesOfInterest(const Scene& scene, bool withNeighbours) {
  const Links links(scene);
  std::vector<bool> kept;
  for (const Box& box : scene.boxes) kept.push_back(hasMark(box) || box.isEnd());
  for (const Wire& wire : scene.wires) {
    if (!withNeighbours || !wire.isInside() || links.isShared(wire)) continue;
    if (hasMark(scene.boxes[wire.from]) || hasMark(scene.boxes[wire.to]))
      kept[wire.from] = kept[wire.to] = true;
  }
  return kept;
}

/// Groups of at least `least` connected boxes that are not kept. Only those with equally many kept
/// boxes on the way to them are joined, so that no stretch lies both before and after one.
Grouping stretches(const Scene& scene, const std::vector<bool>& kept, std::size_t least) {
  const Links links(scene);
  std::vector<Index> level(kept.size()), leader(kept.size());
  const std::vector<Index> order = links.order();
  for (const Index box : order) {
    for (const Wire* wire : links.into(box)) {
      const bool counts = kept[wire->from] && !scene.boxes[wire->from].isEnd();
      level[box] = std::max(level[box], level[wire->from] + (counts ? 1 : 0));
    }
  }
  // What is needed only later, such as a prepared weight, moves down to its users.
  for (const Index box : order | std::views::reverse) {
    if (kept[box] || links.outOf(box).empty()) continue;
    Index latest = kNone;
    for (const Wire* wire : links.outOf(box)) latest = std::min(latest, level[wire->to]);
    level[box] = std::max(level[box], latest);
  }
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](Index box) {
    while (leader[box] != box) box = leader[box] = leader[leader[box]];
    return box;
  };
  // One layer stands for many, so no stretch may reach out of it.
  std::vector<Index> layerOf(scene.frames.size());
  for (Index index = 1; index < layerOf.size(); ++index)
    layerOf[index] = scene.frames[index].origin == Frame::Origin::Layer
                         ? index
                         : layerOf[scene.frames[index].parent];
  const auto placeOf = [&](Index box) {
    return std::pair(level[box], layerOf[scene.boxes[box].frame]);
  };
  for (const Wire& wire : scene.wires) {
    if (wire.isInside() && !kept[wire.from] && !kept[wire.to] &&
        placeOf(wire.from) == placeOf(wire.to))
      leader[find(wire.to)] = find(wire.from);
  }
  Grouping grouping;
  std::vector<Index> numbers(kept.size(), kNone), sizes(kept.size());
  for (Index box = 0; box < kept.size(); ++box) ++sizes[find(box)];
  for (Index box = 0; box < kept.size(); ++box) {
    Index& number = numbers[find(box)];
    if (!kept[box] && sizes[find(box)] >= least && number == kNone)
      number = static_cast<Index>(grouping.groups++);
    grouping.groupOf.push_back(number);
  }
  return grouping;
}

/// Equal runs of boxes, each after those that it reads.
Grouping runs(const Scene& scene) {
  const auto ends = static_cast<std::size_t>(std::ranges::count_if(scene.boxes, &Box::isEnd));
  Grouping grouping{std::vector<Index>(scene.boxes.size()), kRuns};
  for (std::size_t index = 0; const Index box : Links(scene).order()) {
    const auto run = static_cast<Index>(index++ * kRuns / scene.boxes.size());
    grouping.groupOf[box] = scene.boxes[box].isEnd() && ends <= kRuns ? kNone : run;
  }
  return grouping;
}

/// If runs are wired all to all, drops each wire whose ends a longer way joins too, and says so.
bool leaveOutShortcuts(Scene& scene) {
  std::set<std::pair<Index, Index>> pairs;
  for (const Wire& wire : scene.wires) {
    if (wire.isInside()) pairs.emplace(wire.from, wire.to);
  }
  if (pairs.size() <= 2 * scene.boxes.size()) return false;
  // There are at most as many ends as runs.
  std::vector<std::bitset<2 * kRuns>> beyond(scene.boxes.size());
  const std::vector<Index> order = Links(scene).order();
  for (const Index box : order | std::views::reverse) {
    for (const auto& [from, to] : pairs) {
      if (from != box) continue;
      beyond[box] |= beyond[to];
      for (const auto& [user, next] : pairs) beyond[box][next] = beyond[box][next] || user == to;
    }
  }
  return std::erase_if(scene.wires, [&](const Wire& wire) {
           return wire.isInside() && beyond[wire.from][wire.to];
         }) > 0;
}

/// Returns whether there was any.
bool leaveOutSizes(Scene& scene) {
  std::vector<bool> kept;
  for (const Box& box : scene.boxes) kept.push_back(box.family != Family::Size || hasMark(box));
  if (std::ranges::count(kept, false) == 0) return false;
  keepOnly(scene, kept);
  std::erase_if(scene.wires, [](const Wire& wire) { return !wire.isInside(); });
  return true;
}

/// A scope around one operator gets no frame, so its name, such as "q_proj", goes into the box.
void nameLoneOperators(Scene& scene) {
  const std::vector<Tally> tallies = talliesOfFrames(scene);
  for (Box& box : scene.boxes) {
    const Frame& frame = scene.frames[box.frame];
    if (box.kind == Box::Kind::Operator && frame.kind == Frame::Kind::Scope &&
        frame.origin == Frame::Origin::Name && tallies[box.frame].operators == 1)
      box.lines.insert(box.lines.begin(), {frame.title});
  }
}

bool findsStacksFor(const Scene& scene, const PictureOptions& options) {
  return !options.whole && options.around.empty() && options.collapse == 0 &&
         (!scene.isMuted || scene.boxes.size() > kReadableBoxes);
}

/// One layer can stand for all, unless a scope of another is to be shown.
void foldStacks(Scene& scene, const PictureOptions& options) {
  const std::vector<Index> later = laterLayers(scene);
  for (const std::string& name : options.open) {
    if (std::ranges::all_of(framesNamed(scene, name),
                            [&](Index frame) { return later[frame] != kNone; }))
      return;
  }
  showOneLayer(scene);
}

/// Folds groups that have no name. Each is known by the first named operator in it, which a
/// title that ends with a space goes on with.
void foldUnnamed(Scene& scene, const Grouping& grouping, const std::string& title) {
  const bool showsName = title.ends_with(' ');
  std::vector<Box> groups(grouping.groups, Box{.frame = kNone, .title = showsName ? "" : title});
  for (Index index = 0; index < scene.boxes.size(); ++index) {
    const Box& box = scene.boxes[index];
    if (grouping.groupOf[index] == kNone || box.name.empty()) continue;
    Box& group = groups[grouping.groupOf[index]];
    if (!group.tooltip.empty()) continue;
    group.tooltip = box.tally ? box.tooltip : "--around " + clipped(box.name, 1000);
    if (showsName) group.title = title + clippedAtStart(box.name, 40);
  }
  fold(scene, grouping.groupOf, std::move(groups));
}

/// How to open the largest group. One with a mark comes first, and then a scope.
std::string hintFor(const Scene& scene) {
  const auto weight = [](const Box& box) {
    const bool opens = box.tally && !box.tooltip.empty();
    return std::tuple(opens && hasMark(box), opens && !box.name.empty(),
                      opens ? box.tally->operators : 0);
  };
  const Box& largest = *std::ranges::max_element(scene.boxes, {}, weight);
  return largest.tally && !largest.tooltip.empty()
             ? fmt::format("See a part with {}, or all with --whole.", largest.tooltip)
             : "See all with --whole.";
}

}  // namespace

std::vector<bool> arrangeForPage(Scene& scene, const PictureOptions& options) {
  constexpr std::size_t kMostParts = 200;
  findStructure(scene, findsStacksFor(scene, options));
  untangle(scene, kMostParts);
  std::vector<bool> isOpen(scene.frames.size());
  for (Index index = 0; const Frame& frame : scene.frames)
    isOpen[index++] =
        (options.whole && frame.origin != Frame::Origin::Run) || frame.depth < options.collapse;
  for (const std::string& name : options.open) {
    for (Index frame : framesNamed(scene, name)) {
      for (; frame != 0; frame = scene.frames[frame].parent) isOpen[frame] = true;
    }
    isOpen[0] = true;
  }
  return isOpen;
}

void collapse(Scene& scene, const PictureOptions& options, bool isDiff) {
  const bool isAboutMarks =
      options.around.empty() && (isDiff || (scene.boxes.size() > kReadableBoxes && scene.isMuted &&
                                            std::ranges::any_of(scene.boxes, hasMark)));
  findStructure(scene, findsStacksFor(scene, options));
  if (options.whole) return;
  foldStacks(scene, options);
  const bool isAsked = options.collapse > 0 || !options.open.empty();
  const auto foldsQuietly = [&] {
    for (const bool withNeighbours : {true, false}) {
      const Grouping quiet = stretches(scene, boxesOfInterest(scene, withNeighbours), 2);
      if (quiet.boxesLeft() > kMostBoxes / 2) continue;
      foldUnnamed(scene, quiet, isDiff ? "unchanged" : "");
      return true;
    }
    return false;
  };
  if (!isAsked && isAboutMarks && foldsQuietly()) return;
  const std::size_t most = isAsked || !options.around.empty() ? kMostBoxes : kMostBoxesInDetail;
  if (!isAsked && scene.boxes.size() <= most) return;
  std::vector<std::string> measures;
  if (most == kMostBoxesInDetail && leaveOutSizes(scene))
    measures.emplace_back("sizes are left out");

  nameLoneOperators(scene);
  const Scopes scopes(scene, options.open);
  const int outer = std::max(options.collapse, 1);
  const int inner = options.open.empty() && options.collapse > 0 ? options.collapse : kAnyDepth;
  const bool hasScopes = std::ranges::count(scene.frames, Frame::Kind::Scope, &Frame::kind) > 0;
  const bool isTooLarge = hasScopes && scopes.at(inner, outer).boxesLeft() > most;
  const Grouping byScope = isTooLarge ? scopes.readable(inner, outer) : scopes.at(inner, outer);
  // One box for a scope that has no parts would show less than runs do.
  if (!isTooLarge || byScope.boxesLeft() >= kTooFewBoxes) {
    if (isTooLarge && byScope.boxesLeft() < scene.boxes.size())
      measures.emplace_back("scopes are collapsed");
    const std::vector<bool> isBetween = scopes.framesBetween(byScope);
    scopes.collapse(byScope);
    std::vector<bool> kept;
    for (const Box& box : scene.boxes)
      kept.push_back(box.tally || box.isEnd() || box.isCentre || !isBetween[box.frame]);
    foldUnnamed(scene, stretches(scene, kept, kLongStretch), "");
    if (isDiff && !options.open.empty()) foldsQuietly();
  }
  if (scene.boxes.size() > kMostBoxes) {
    foldUnnamed(scene, runs(scene), "from ");
    measures.emplace_back("runs of operators are collapsed");
    if (leaveOutShortcuts(scene)) measures.emplace_back("edges that skip runs are left out");
  }
  if (measures.empty() && (hasScopes || !isAsked)) return;
  const std::vector<std::string> remarks =
      measures.empty()
          ? std::vector<
                std::string>{"Nothing is collapsed: no node has a name like /a/b/Op or a.b.op."}
          : std::vector{fmt::format("In this overview, {}.", join(measures, " and ")),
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
