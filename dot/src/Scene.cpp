#include "Scene.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <unordered_map>

namespace nom::converters::scene {
namespace {

bool isLink(const Wire& wire) { return wire.isInside() && wire.kind != Wire::Kind::Back; }

/// Moves the wires' ends, and drops those that then join nothing.
void renumber(Scene& scene, const std::vector<Index>& places) {
  for (Wire& wire : scene.wires) {
    if (wire.from != kNone) wire.from = places[wire.from];
    if (wire.to != kNone) wire.to = places[wire.to];
  }
  std::erase_if(scene.wires, [](const Wire& wire) {
    return wire.from == wire.to || (wire.kind == Wire::Kind::Back && !wire.isInside());
  });
}

}  // namespace

Cost& Cost::operator+=(const Cost& other) {
  parameters += other.parameters;
  multiplyAdds += other.multiplyAdds;
  seconds += other.seconds;
  return *this;
}

Tally& Tally::operator+=(const Tally& other) {
  for (const auto& [kind, count] : other.kinds) kinds[kind] += count;
  for (std::size_t mark = 0; mark < kMarks; ++mark) marks[mark] += other.marks[mark];
  regions.insert(other.regions.begin(), other.regions.end());
  operators += other.operators;
  cost += other.cost;
  return *this;
}

void Tally::add(const Box& box) {
  if (box.tally) {
    *this += *box.tally;
    return;
  }
  cost += box.cost;
  if (box.kind == Box::Kind::Operator || box.isEnd()) ++marks[static_cast<std::size_t>(box.mark)];
  if (box.kind != Box::Kind::Operator) return;
  ++kinds[{box.family, box.title}];
  if (box.region != 0) regions.insert(box.region);
  ++operators;
}

Index Scene::commonFrame(Index a, Index b) const {
  while (a != b) {
    Index& inner = a > b ? a : b;
    inner = frames[inner].parent;
  }
  return a;
}

Links::Lists::Lists(const Scene& scene, Index Wire::* end) : starts(scene.boxes.size() + 2) {
  for (const Wire& wire : scene.wires) {
    if (isLink(wire)) ++starts[wire.*end + 2];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  wires.resize(starts.back());
  for (const Wire& wire : scene.wires) {
    if (isLink(wire)) wires[starts[wire.*end + 1]++] = &wire;
  }
  starts.pop_back();
}

Links::Links(const Scene& scene)
    : wires_(scene.wires.data()),
      in_(scene, &Wire::to),
      out_(scene, &Wire::from),
      isShared_(scene.wires.size()) {
  for (Index box = 0; box < scene.boxes.size(); ++box) {
    if (outOf(box).size() <= kMostUsers) continue;
    std::unordered_map<std::uint64_t, std::vector<Index>> users;
    const auto readsShape = [&](const Wire* wire) {
      return wire->kind != Wire::Kind::Size && scene.boxes[wire->to].family == Family::Size;
    };
    for (const Wire* wire : outOf(box)) {
      if (readsShape(wire)) continue;
      std::vector<Index>& known = users[wire->value];
      if (known.size() <= kMostUsers && std::ranges::count(known, wire->to) == 0)
        known.push_back(wire->to);
    }
    for (const Wire* wire : outOf(box)) {
      isShared_[static_cast<std::size_t>(wire - wires_)] =
          !wire->isMain && users[wire->value].size() > kMostUsers;
    }
  }
}

std::vector<Index> Links::order() const {
  const auto count = static_cast<Index>(in_.starts.size() - 1);
  std::vector<std::size_t> waiting(count);
  std::vector<Index> order;
  std::priority_queue<Index, std::vector<Index>, std::greater<>> ready;
  for (Index box = 0; box < count; ++box) {
    waiting[box] = into(box).size();
    if (waiting[box] == 0) ready.push(box);
  }
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const Wire* wire : outOf(order.back())) {
      if (--waiting[wire->to] == 0) ready.push(wire->to);
    }
  }
  for (Index box = 0; box < count; ++box) {
    if (waiting[box] > 0) order.push_back(box);
  }
  return order;
}

void crop(Scene& scene, int steps) {
  const Links links(scene);
  std::vector<bool> kept(scene.boxes.size());
  std::vector<Index> ring;
  for (Index box = 0; box < scene.boxes.size(); ++box) {
    if (scene.boxes[box].isCentre) ring.push_back(box);
    kept[box] = scene.boxes[box].isCentre;
  }
  for (int step = 0; !ring.empty(); ++step) {
    std::vector<Index> next;
    // Only operators count as steps, so a value beside the last of them is shown too.
    for (std::size_t at = 0; at < ring.size(); ++at) {  // NOLINT(modernize-loop-convert): it grows
      const Index box = ring[at];
      const auto reach = [&](const Wire& wire, Index other) {
        const bool isOperator = scene.boxes[other].kind == Box::Kind::Operator;
        const bool isOpen = !links.isShared(wire) || scene.boxes[wire.from].isCentre;
        if (kept[other] || !isOpen || (isOperator && step >= steps)) return;
        kept[other] = true;
        (isOperator ? next : ring).push_back(other);
      };
      for (const Wire* wire : links.into(box)) reach(*wire, wire->from);
      for (const Wire* wire : links.outOf(box)) reach(*wire, wire->to);
    }
    ring = std::move(next);
  }
  keepOnly(scene, kept);
}

void keepOnly(Scene& scene, const std::vector<bool>& kept) {
  std::vector<Index> places(scene.boxes.size(), kNone);
  std::vector<Box> boxes;
  for (Index box = 0; box < places.size(); ++box) {
    if (!kept[box]) continue;
    places[box] = static_cast<Index>(boxes.size());
    boxes.push_back(std::move(scene.boxes[box]));
  }
  scene.boxes = std::move(boxes);
  renumber(scene, places);
}

void fold(Scene& scene, const std::vector<Index>& groupOf, std::vector<Box> groups) {
  struct Members {
    std::size_t count = 0;
    Index frame = kNone, place = kNone;
    Tally tally;
  };
  std::vector<Members> members(groups.size());
  for (Index box = 0; box < groupOf.size(); ++box) {
    if (groupOf[box] == kNone) continue;
    Members& own = members[groupOf[box]];
    const Index frame = scene.boxes[box].frame;
    own.frame = own.count++ == 0 ? frame : scene.commonFrame(own.frame, frame);
    own.tally.add(scene.boxes[box]);
    if (scene.boxes[box].isOutlined) groups[groupOf[box]].isOutlined = true;
  }
  std::vector<Index> places(groupOf.size());
  std::vector<Box> boxes;
  for (Index box = 0; box < groupOf.size(); ++box) {
    places[box] = static_cast<Index>(boxes.size());
    if (groupOf[box] == kNone || members[groupOf[box]].count == 1) {
      boxes.push_back(std::move(scene.boxes[box]));
      continue;
    }
    Members& own = members[groupOf[box]];
    if (own.place == kNone) {
      own.place = places[box];
      Box& group = boxes.emplace_back(std::move(groups[groupOf[box]]));
      group.kind = Box::Kind::Group;
      if (group.frame == kNone) group.frame = own.frame;
      if (group.tally) own.tally += *group.tally;
      group.tally = std::make_shared<Tally>(std::move(own.tally));
    }
    places[box] = own.place;
  }
  scene.boxes = std::move(boxes);
  renumber(scene, places);
}

}  // namespace nom::converters::scene
