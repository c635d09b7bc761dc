// Builds the tree of frames anew, in an order in which each frame is one stretch of boxes.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "Labels.h"
#include "Structure.h"
#include "nomnigraph/Graph/Algorithms.h"

namespace nom::converters::scene {
namespace {

/// Boxes that stay together: one alone, or some or all of those in an inner frame.
struct Part {
  Index frame = kNone;
  std::vector<Index> boxes;
  /// It is one of several from that frame.
  bool isPiece = false;
};

class Untangler {
 public:
  Untangler(Scene& scene, std::size_t mostParts)
      : scene_(scene),
        links_(scene),
        mostParts_(mostParts),
        old_(std::exchange(scene.frames, {Frame()})),
        partOf_(scene.boxes.size(), kNone),
        waiting_(scene.boxes.size()),
        homes_(scene.boxes.size()) {}

  void run() {
    std::vector<Index> all(scene_.boxes.size());
    std::iota(all.begin(), all.end(), 0);
    fill(0, 0, all);
    for (Index box = 0; box < all.size(); ++box) scene_.boxes[box].frame = homes_[box];
  }

 private:
  /// Puts boxes that were inside the frame `old` into the new frame `home`.
  void fill(Index old, Index home, const std::vector<Index>& boxes) {
    std::vector<Part> parts = ordered(partsOf(old, boxes));
    // A stack that had to be cut is none any more.
    if (Frame& frame = scene_.frames[home];
        frame.origin == Frame::Origin::Stack && parts.size() != frame.layers)
      frame.origin = Frame::Origin::Name;
    place(parts, home);
  }

  std::vector<Part> partsOf(Index old, const std::vector<Index>& boxes) const {
    std::vector<Part> parts;
    std::unordered_map<Index, std::size_t> places;
    for (const Index box : boxes) {
      Index inner = kNone;
      for (Index at = scene_.boxes[box].frame; at != old; at = old_[at].parent) inner = at;
      const std::size_t at =
          inner == kNone ? parts.size() : places.try_emplace(inner, parts.size()).first->second;
      if (at == parts.size()) parts.push_back({inner});
      parts[at].boxes.push_back(box);
    }
    return parts;
  }

  void number(const std::vector<Part>& parts, bool isOver) {
    for (Index index = 0; index < parts.size(); ++index) {
      for (const Index box : parts[index].boxes) partOf_[box] = isOver ? kNone : index;
    }
  }

  /// Each after those that it reads. Only the parts that lie on a cycle are cut.
  std::vector<Part> ordered(std::vector<Part> parts) {
    number(parts, false);
    Graph<Index> graph;
    for (Index index = 0; index < parts.size(); ++index) graph.createNode(Index{index});
    // Against the wires, so that a component comes after all that it reads.
    for (Index index = 0; index < parts.size(); ++index) {
      for (const Index box : parts[index].boxes) {
        for (const Wire* wire : links_.into(box)) {
          if (const Index from = partOf_[wire->from]; from != kNone && from != index)
            graph.createEdge(graph.node(index), graph.node(from));
        }
      }
    }
    number(parts, true);
    std::vector<Part> result;
    for (const auto& component : algorithm::tarjans(&graph)) {
      std::vector<Part> knot;
      for (const auto node : component.getNodes()) knot.push_back(std::move(parts[node->data()]));
      std::ranges::move(knot.size() == 1 ? std::move(knot) : cut(withStacksApart(knot)),
                        std::back_inserter(result));
    }
    return result;
  }

  /// A stack leaves a scope that has to be cut, so as not to be cut with it.
  std::vector<Part> withStacksApart(const std::vector<Part>& knot) const {
    std::vector<Part> parts;
    for (const Part& part : knot) {
      std::map<Index, std::vector<Index>> byFrame;
      for (const Index box : part.boxes) {
        Index frame = part.frame;
        for (Index at = scene_.boxes[box].frame; part.frame != kNone && at != part.frame;
             at = old_[at].parent) {
          if (old_[at].isSolid()) frame = old_[at].origin == Frame::Origin::Stack ? at : part.frame;
        }
        byFrame[part.frame != kNone && old_[part.frame].isSolid() ? part.frame : frame].push_back(
            box);
      }
      for (auto& [frame, boxes] : byFrame) parts.push_back({frame, std::move(boxes)});
    }
    return parts;
  }

  /// Takes a part whole where it can, and otherwise as much as it can of the earliest scope.
  std::vector<Part> cut(std::vector<Part> knot) {
    number(knot, false);
    std::vector<std::vector<Index>> ready(knot.size());
    std::vector<std::size_t> fromOthers(knot.size());
    using Turn = std::tuple<int, Index, Index>;
    std::set<Turn> turns;
    const auto offer = [&](Index part) {
      const bool isSolid = knot[part].frame != kNone && old_[knot[part].frame].isSolid();
      if (!ready[part].empty())
        turns.insert({fromOthers[part] == 0 ? 0 : isSolid ? 2 : 1, ready[part].front(), part});
    };
    for (Index part = 0; part < knot.size(); ++part) {
      for (const Index box : knot[part].boxes) {
        waiting_[box] = 0;
        for (const Wire* wire : links_.into(box)) {
          waiting_[box] += partOf_[wire->from] != kNone ? 1 : 0;
          fromOthers[part] += partOf_[wire->from] != kNone && partOf_[wire->from] != part ? 1 : 0;
        }
        if (waiting_[box] == 0) ready[part].push_back(box);
      }
      offer(part);
    }
    std::vector<Part> pieces;
    while (!turns.empty()) {
      const auto [urgency, earliest, part] = turns.extract(turns.begin()).value();
      if (ready[part].empty() || ready[part].front() != earliest) continue;
      // The list grows as it is walked.
      for (std::size_t next = 0; next < ready[part].size();
           ++next) {  // NOLINT(modernize-loop-convert)
        for (const Wire* wire : links_.outOf(ready[part][next])) {
          const Index other = partOf_[wire->to];
          if (other == kNone) continue;
          if (--waiting_[wire->to] == 0) ready[other].push_back(wire->to);
          if (other == part) continue;
          --fromOthers[other];
          offer(other);
        }
      }
      std::ranges::sort(ready[part]);
      const bool isPiece = ready[part].size() < knot[part].boxes.size();
      pieces.push_back({knot[part].frame, std::exchange(ready[part], {}), isPiece});
    }
    number(knot, true);
    // Two models in one picture can have a true cycle.
    for (Part& part : knot) {
      const bool isPiece =
          std::erase_if(part.boxes, [&](Index box) { return waiting_[box] == 0; }) > 0;
      if (!part.boxes.empty()) pieces.push_back({part.frame, std::move(part.boxes), isPiece});
    }
    return pieces;
  }

  Index add(Frame frame, Index parent) {
    const bool counts = frame.kind == Frame::Kind::Scope && frame.origin != Frame::Origin::Stack;
    frame.parent = parent;
    frame.depth = scene_.frames[parent].depth + (counts ? 1 : 0);
    scene_.frames.push_back(std::move(frame));
    return static_cast<Index>(scene_.frames.size() - 1);
  }

  void place(std::span<const Part> parts, Index home) {
    const bool isStack = scene_.frames[home].origin == Frame::Origin::Stack;
    if (parts.size() > mostParts_ && !isStack) return placeInRuns(parts, home);
    for (const Part& part : parts) {
      if (part.frame == kNone) {
        homes_[part.boxes.front()] = home;
        continue;
      }
      Frame frame = old_[part.frame];
      if (frame.origin == Frame::Origin::Layer && !isStack) frame.origin = Frame::Origin::Name;
      if (part.isPiece) frame.layers = 0;
      fill(part.frame, add(std::move(frame), home), part.boxes);
    }
  }

  void placeInRuns(std::span<const Part> all, Index home) {
    constexpr std::size_t kMostRuns = 24, kShortestRun = 40;
    const auto isEnd = [&](const Part& part) {
      return part.frame == kNone && scene_.boxes[part.boxes[0]].isEnd();
    };
    const bool showsEnds = std::cmp_less_equal(std::ranges::count_if(all, isEnd), kMostRuns);
    std::vector<Part> parts;
    for (const Part& part : all) {
      if (showsEnds && isEnd(part)) {
        homes_[part.boxes[0]] = home;
      } else {
        parts.push_back(part);
      }
    }
    const std::size_t runs = std::clamp<std::size_t>(parts.size() / kShortestRun, 2, kMostRuns);
    for (std::size_t run = 0; run < runs; ++run) {
      const std::size_t start = run * parts.size() / runs, end = (run + 1) * parts.size() / runs;
      const Box& first = scene_.boxes[parts[start].boxes.front()];
      const Frame frame{
          .kind = Frame::Kind::Scope,
          .origin = Frame::Origin::Run,
          .title = "from " + clippedAtStart(first.name.empty() ? first.title : first.name, 40)};
      place(std::span(parts).subspan(start, end - start), add(frame, home));
    }
  }

  Scene& scene_;
  const Links links_;
  const std::size_t mostParts_;
  const std::vector<Frame> old_;
  /// For each box: its part among those at hand, its wires that are not yet served, its new frame.
  std::vector<Index> partOf_, waiting_, homes_;
};

}  // namespace

void untangle(Scene& scene, std::size_t mostParts) {
  if (scene.frames.size() > 1 || scene.boxes.size() > mostParts) Untangler(scene, mostParts).run();
}

}  // namespace nom::converters::scene
