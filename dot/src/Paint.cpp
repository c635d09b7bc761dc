#include "Paint.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "Labels.h"
#include "Look.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::converters::scene {
namespace {

/// Frames for scopes slow a layout down, and in a picture this large they do not help.
constexpr std::size_t kMostBoxesInScopes = 200;
constexpr std::size_t kMostNames = 4;

std::string idOf(Index box) { return fmt::format("n{}", box); }

/// Wires that are drawn as one. It keeps one wire for each of the first few values.
struct Bundle {
  void add(const Wire& wire) {
    ++uses;
    isMain = isMain || wire.isMain;
    if (std::ranges::count(wires, wire.value, &Wire::value) > 0) return;
    if (wires.size() < kMostNames) {
      wires.push_back(&wire);
    } else {
      hasMore = true;
    }
  }

  template <typename Show>
  std::string lines(Show show) const {
    return join(wires, "\n", [&](const Wire* wire) { return show(*wire); }) +
           (hasMore ? "\n..." : "");
  }
  std::string detail() const {
    return lines([](const Wire& wire) { return clipped(wire.name + " " + wire.type, 1000); });
  }
  /// The mark that all have.
  Mark mark() const {
    const auto count = std::ranges::count(wires, wires.front()->mark, &Wire::mark);
    return count == std::ssize(wires) ? wires.front()->mark : Mark::None;
  }
  bool areSizes() const {
    return std::ranges::count(wires, Wire::Kind::Size, &Wire::kind) == std::ssize(wires);
  }

  std::vector<const Wire*> wires;
  std::size_t uses = 0;
  bool hasMore = false, isMain = false;
};

/// The small boxes beside a box that stand for the far ends of its wires.
struct Tags {
  /// Values that come from a box elsewhere in the picture, or from beyond it.
  Bundle repeated, arriving;
  /// Values that are drawn again beside their users, and uses beyond the picture.
  Bundle shared, leaving;
};

class Painter {
 public:
  Painter(const Scene& scene, const PaintOptions& options)
      : scene_(scene),
        links_(scene),
        dot_(options.leftToRight ? "LR" : "TB"),
        frames_(scene.frames.size()),
        isLeftToRight_(options.leftToRight) {
    dot_.node("graph",
              {{"fontname", kFont},
               {"fontsize", "10"},
               {"nodesep", "0.25"},
               {"ranksep", "0.25"},
               {"pad", "0.15"},
               {"labeljust", "l"},
               {"labelloc", "t"},
               {"tooltip", " "},
               // Bounds on the layout's effort, which otherwise grows steeply.
               {"nslimit", "4"},
               {"nslimit1", "4"}},
              options.hasCaption ? captionOf(scene, options.leftToRight) : "");
    // A PNG takes as long as it has pixels, and its usual 96 to the inch would make too many.
    if (scene.boxes.size() > kMostBoxesInScopes) dot_.node("graph", {{"dpi", "72"}});
    dot_.node("node", {{"fontname", kFont},
                       {"fontsize", "11"},
                       {"fontcolor", "#1f2933"},
                       {"shape", "box"},
                       {"style", "filled,rounded"},
                       {"fillcolor", "white"},
                       {"height", "0.3"},
                       {"margin", "0.12,0.05"}});
    dot_.node("edge", {{"fontname", kFont},
                       {"fontsize", "8"},
                       {"color", "#7b8794"},
                       {"fontcolor", "#52606d"},
                       {"arrowsize", "0.6"}});
  }

  std::string paint() {
    bundleWires();
    fillFrames();
    // Dot puts a node into the cluster where it is first named, so edges come after all nodes.
    paintInside(0, "");
    for (const Bundle& bundle : bundles_) paintWire(bundle);
    for (const auto& [tail, head, attributes] : tagEdges_) dot_.edge(tail, head, attributes);
    return dot_.finish();
  }

 private:
  enum class Tag : std::uint8_t { Repeated, Arriving, Shared, Leaving };
  struct Contents {
    std::vector<Index> boxes, frames;
    /// At any depth, and without the model's inputs and outputs.
    std::size_t total = 0;
  };
  struct Edge {
    std::string tail, head;
    DotAttributes attributes;
  };

  void bundleWires() {
    std::unordered_map<std::uint64_t, std::size_t> places;
    places.reserve(scene_.wires.size());
    // A bundle is known by its first few wires, and tensors matter more than sizes.
    std::vector<const Wire*> wires;
    wires.reserve(scene_.wires.size());
    for (const Wire& wire : scene_.wires) wires.push_back(&wire);
    std::ranges::stable_partition(wires,
                                  [](const Wire* wire) { return wire->kind != Wire::Kind::Size; });
    for (const Wire* each : wires) {
      const Wire& wire = *each;
      if (wire.from == kNone) {
        tags_[wire.to].arriving.add(wire);
      } else if (wire.to == kNone) {
        tags_[wire.from].leaving.add(wire);
      } else if (links_.isShared(wire)) {
        tags_[wire.to].repeated.add(wire);
        tags_[wire.from].shared.add(wire);
      } else {
        const auto [entry, isNew] =
            places.try_emplace(valueKey(wire.from, wire.to), bundles_.size());
        if (isNew) bundles_.emplace_back();
        bundles_[entry->second].add(wire);
      }
    }
  }

  void fillFrames() {
    for (Index index = 0; const Box& box : scene_.boxes) {
      frames_[box.frame].boxes.push_back(index++);
      if (!box.isEnd()) ++frames_[box.frame].total;
    }
    for (auto frame = static_cast<Index>(frames_.size()); frame-- > 1;) {
      Contents& parent = frames_[scene_.frames[frame].parent];
      parent.total += frames_[frame].total;
      if (frames_[frame].total > 0) parent.frames.push_back(frame);
    }
  }

  void paintInside(Index frame, const std::string& prefix) {
    for (const Index box : frames_[frame].boxes) paintBox(box);
    for (const Index inner : frames_[frame].frames | std::views::reverse) paintFrame(inner, prefix);
  }

  void paintFrame(Index index, const std::string& prefix) {
    const Frame& frame = scene_.frames[index];
    const Contents& contents = frames_[index];
    DotAttributes attributes{{"label", clipped(frame.title, 60)},
                             {"tooltip", clipped(frame.title, 1000)},
                             {"style", "rounded,filled"},
                             {"color", "#cc79a7"},
                             {"fontcolor", "#8f3f70"},
                             {"fillcolor", "#fcf5f9"}};
    if (frame.kind == Frame::Kind::Block) attributes["style"] = "rounded,filled,dashed";
    const bool isLayer = frame.origin == Frame::Origin::Layer,
               isStack = frame.origin == Frame::Origin::Stack;
    if (scene_.showsOneLayer ? isLayer : isStack) return paintInside(index, prefix);
    if (isStack) {
      attributes = {{"label", titleOfStack(frame)},
                    {"tooltip", "One layer stands for all. --whole draws each."},
                    {"style", "rounded,filled"},
                    {"fontsize", "14"},
                    {"penwidth", "2"},
                    {"margin", "14"},
                    {"color", "#0072b2"},
                    {"fontcolor", "#005a8d"},
                    {"fillcolor", "#f2f8fc"}};
    } else if (frame.kind == Frame::Kind::Scope && frame.origin != Frame::Origin::Function) {
      const bool isOnlyWrapper = contents.boxes.empty() && contents.frames.size() == 1;
      if (isOnlyWrapper) return paintInside(index, prefix + frame.title + "/");
      const bool holdsGroup = std::ranges::any_of(
          contents.boxes, [&](Index box) { return scene_.boxes[box].tally != nullptr; });
      if (scene_.boxes.size() > kMostBoxesInScopes || contents.total == frames_[0].total ||
          (contents.total < 4 && !holdsGroup))
        return paintInside(index, "");
      attributes = {{"label", clippedAtStart(prefix + frame.title, 40)},
                    {"tooltip", clipped(frame.path, 1000)},
                    {"style", "rounded"},
                    {"color", "#c3cad2"},
                    {"fontcolor", "#52606d"}};
    }
    dot_.beginCluster(attributes);
    ++openFrames_;
    paintInside(index, "");
    --openFrames_;
    dot_.endCluster();
  }

  void paintBox(Index index) {
    const Box& box = scene_.boxes[index];
    const std::string id = idOf(index);
    nesting_[index] = openFrames_;
    Look look = lookOf(box, scene_);
    // Graphviz keeps the nodes of one group in a line.
    if (std::ranges::any_of(links_.into(index), &Wire::isMain) ||
        std::ranges::any_of(links_.outOf(index), &Wire::isMain))
      look.attributes["group"] = "main";
    dot_.node(id, look.attributes, look.label);
    if (!box.note.empty()) {
      const Look note = lookOfNote(box);
      dot_.node(id + "_note", note.attributes, note.label);
      tagEdges_.push_back(
          {id + "_note", id, {{"style", "dotted"}, {"dir", "none"}, {"color", inkOf(box.mark)}}});
    }
    const auto found = tags_.find(index);
    if (found == tags_.end()) return;
    const auto& [repeated, arriving, shared, leaving] = found->second;
    // A size says more than the name that an exporter gave it.
    const auto nameOf = [](const Wire& wire) {
      const bool isSize = wire.kind == Wire::Kind::Size && wire.showsType && !wire.type.empty() &&
                          wire.type.find('?') == std::string::npos &&
                          wire.type.find('[', 1) == std::string::npos;
      return isSize ? clipped(wire.type, 32) : clippedAtStart(wire.name, 28);
    };
    paintTag(id, Tag::Repeated, repeated, repeated.lines(nameOf));
    paintTag(id, Tag::Arriving, arriving, arriving.lines(nameOf));
    paintTag(id, Tag::Leaving, leaving, plural(leaving.uses, "more use"));
    if (!box.isEnd()) paintTag(id, Tag::Shared, shared, shared.lines(nameOf));
  }

  void paintTag(const std::string& box, Tag tag, const Bundle& bundle, const std::string& text) {
    if (bundle.uses == 0) return;
    const bool isBeyond = tag == Tag::Arriving || tag == Tag::Leaving;
    const bool isAbove = tag == Tag::Arriving || tag == Tag::Repeated;
    const std::string id = fmt::format("{}_{}", box, static_cast<int>(tag));
    dot_.node(id, {{"label", text},
                   {"tooltip", bundle.detail()},
                   {"fontsize", "8"},
                   {"fontcolor", "#52606d"},
                   {"fillcolor", isBeyond ? "none" : "#e4edf5"},
                   {"penwidth", "0"},
                   {"margin", "0.06,0.03"},
                   {"width", "0.3"},
                   {"height", "0.2"}});
    DotAttributes attributes = styleOf(bundle);
    if (isBeyond) attributes["style"] = "dashed";
    // On a rank of its own it would push frames apart, into a staircase.
    if (tag == Tag::Repeated) attributes["minlen"] = "0";
    tagEdges_.push_back({isAbove ? id : box, isAbove ? box : id, std::move(attributes)});
  }

  static DotAttributes styleOf(const Bundle& bundle) {
    DotAttributes attributes{{"tooltip", bundle.detail()}};
    if (bundle.areSizes()) attributes["color"] = "#c3cad2";
    if (bundle.wires.front()->kind == Wire::Kind::Yield) attributes["color"] = "#a8558a";
    if (bundle.mark() != Mark::None) attributes["color"] = inkOf(bundle.mark());
    if (bundle.mark() == Mark::Removed) attributes["style"] = "dashed";
    return attributes;
  }

  /// A pointwise operator mostly hands on the type that it gets, and saying so again is clutter.
  bool saysSomething(const Wire& wire) const {
    const Box& from = scene_.boxes[wire.from];
    return wire.showsType && !wire.type.empty() &&
           (from.family != Family::Pointwise ||
            std::ranges::count(links_.into(wire.from), wire.type, &Wire::type) == 0);
  }

  void paintWire(const Bundle& bundle) {
    const Wire& first = *bundle.wires.front();
    DotAttributes attributes = styleOf(bundle);
    if (first.kind == Wire::Kind::Back) {
      // Drawn against its direction, it does not disturb the order of the ranks.
      attributes.insert(
          {{"dir", "back"}, {"style", "dashed"}, {"color", "#a8558a"}, {"label", " next trip"}});
      return dot_.edge(idOf(first.to), idOf(first.from), attributes);
    }
    // The way of the data stays straight, and sizes go round.
    if (!bundle.areSizes()) attributes["weight"] = bundle.isMain ? "12" : "3";
    if (bundle.isMain) attributes["penwidth"] = "1.6";
    const bool isNew = labelled_.insert(first.value).second || bundle.wires.size() > 1;
    std::vector<std::string> types;
    for (const Wire* wire : bundle.wires) {
      if ((wire->kind != Wire::Kind::Size || bundle.areSizes()) && saysSomething(*wire) &&
          std::ranges::count(types, wire->type) == 0)
        types.push_back(wire->type);
    }
    if (!isNew) types.clear();
    const bool isOperand = scene_.boxes[first.to].kind == Box::Kind::Operator;
    if (isOperand && bundle.wires.size() == 1 && bundle.uses > 1 && !scene_.isMuted)
      types.push_back(bundle.uses == 2 ? "twice" : fmt::format("{} times", bundle.uses));
    if (!types.empty()) {
      // In nested frames Graphviz bends a wire to make room for its label. One without neighbours
      // has room anyway, for a label that is placed afterwards.
      const bool isAlone = links_.outOf(first.from).size() == 1 &&
                           links_.into(first.to).size() == 1 && nesting_[first.from] > 1 &&
                           nesting_[first.from] == nesting_[first.to] &&
                           !scene_.boxes[first.from].tally && !isLeftToRight_;
      attributes[isAlone ? "xlabel" : "label"] =
          join(types, "\n", [](const std::string& type) { return " " + clipped(type, 48) + " "; });
      attributes["labeltooltip"] = attributes["tooltip"];
    }
    dot_.edge(idOf(first.from), idOf(first.to), attributes);
  }

  const Scene& scene_;
  Links links_;
  detail::DotWriter dot_;
  std::vector<Contents> frames_;
  /// How many drawn frames are around each box, and around what is being painted.
  std::vector<int> nesting_ = std::vector<int>(scene_.boxes.size());
  int openFrames_ = 0;
  bool isLeftToRight_;
  std::vector<Bundle> bundles_;
  std::unordered_map<Index, Tags> tags_;
  std::vector<Edge> tagEdges_;
  /// A value's type is written on the first of its wires.
  std::unordered_set<std::uint64_t> labelled_;
};

}  // namespace

std::string paint(const Scene& scene, const PaintOptions& options) {
  return Painter(scene, options).paint();
}

}  // namespace nom::converters::scene
