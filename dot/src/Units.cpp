#include "Units.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

namespace nom::converters::scene {
namespace {

/// The residual stream has up to six users: three projections, a sum, and two parts of a norm.
constexpr std::size_t kMostStrongUsers = 6;

void addBox(Unit& unit, Index index, const Box& box) {
  unit.boxes.push_back(index);
  unit.form =
      mix(unit.form, mix(box.form, static_cast<std::uint64_t>(box.kind) << 16 |
                                       static_cast<std::uint64_t>(box.mark) << 8 |
                                       (box.isOutlined ? 2 : 0) | (box.region != 0 ? 1 : 0)));
  unit.weight += 1 + (box.family == Family::Product ? Unit::kProduct : 0) +
                 (box.hasWeights ? Unit::kWeights : 0);
  unit.isMarked = unit.isMarked || hasMark(box);
  unit.isEnd = unit.frame == kNone && (box.isEnd() || box.kind == Box::Kind::Parameter);
  unit.isSize = unit.frame == kNone && box.family == Family::Size;
  unit.isFed = unit.isEnd && box.kind != Box::Kind::Output;
}

std::vector<Unit> inOrder(std::vector<Unit> units) {
  std::vector<std::size_t> waiting;
  std::priority_queue<Index, std::vector<Index>, std::greater<>> ready;
  for (const Unit& unit : units) {
    if (unit.inputs.empty()) ready.push(static_cast<Index>(waiting.size()));
    waiting.push_back(unit.inputs.size());
  }
  std::vector<Index> places(units.size());
  std::vector<Unit> sorted;
  sorted.reserve(units.size());
  while (!ready.empty()) {
    const Index next = ready.top();
    ready.pop();
    places[next] = static_cast<Index>(sorted.size());
    for (const Unit::Link& link : sorted.emplace_back(std::move(units[next])).outputs) {
      if (--waiting[link.unit] == 0) ready.push(link.unit);
    }
  }
  if (sorted.size() < units.size()) return {};
  for (Unit& unit : sorted) {
    for (Unit::Link& link : unit.outputs) link.unit = places[link.unit];
    for (Unit::Link& link : unit.inputs) {
      link.unit = places[link.unit];
      unit.isFed = unit.isFed || (!link.isSize && sorted[link.unit].isFed);
    }
  }
  return sorted;
}

}  // namespace

bool hasMark(const Box& box) {
  if (!box.tally) return box.mark != Mark::None || box.isOutlined || box.isCentre;
  return box.isOutlined || std::ranges::any_of(std::span(box.tally->marks).subspan(1),
                                               [](std::size_t count) { return count > 0; });
}

std::vector<Unit> UnitFinder::gather(Index frame, std::span<const Index> boxes) {
  std::vector<Unit> units;
  units.reserve(boxes.size());
  std::unordered_map<Index, Index> unitOfFrame;
  for (const Index index : boxes) {
    const Box& box = scene_.boxes[index];
    Index solid = kNone;
    for (Index at = box.frame; at != frame; at = scene_.frames[at].parent)
      solid = scene_.frames[at].isSolid() ? at : solid;
    const auto fresh = static_cast<Index>(units.size());
    unitOf_[index] = solid == kNone ? fresh : unitOfFrame.try_emplace(solid, fresh).first->second;
    if (unitOf_[index] == fresh)
      units.push_back(
          {.scope = solid == kNone ? box.frame : scene_.frames[solid].parent, .frame = solid});
    addBox(units[unitOf_[index]], index, box);
  }
  return units;
}

void UnitFinder::connect(std::vector<Unit>& units, std::span<const Index> boxes) {
  std::map<std::uint64_t, std::set<Index>> users;
  for (const Index box : boxes) {
    Unit& from = units[unitOf_[box]];
    for (const Wire* wire : links_.into(box))
      from.isFed = from.isFed || (unitOf_[wire->from] == kNone && wire->kind != Wire::Kind::Size);
    const auto carriesSize = [&](const Wire* wire) {
      return wire->kind == Wire::Kind::Size || from.isSize || units[unitOf_[wire->to]].isSize;
    };
    users.clear();
    for (const Wire* wire : links_.outOf(box)) {
      if (links_.outOf(box).size() > kMostStrongUsers && unitOf_[wire->to] != kNone &&
          !carriesSize(wire))
        users[wire->value].insert(unitOf_[wire->to]);
    }
    for (const Wire* wire : links_.outOf(box)) {
      const Index to = unitOf_[wire->to];
      if (to == kNone || to == unitOf_[box]) continue;
      const auto known = users.find(wire->value);
      const bool isShared = known != users.end() && known->second.size() > kMostStrongUsers;
      Unit::Link link{to, mix(wire->result, wire->slot), &scene_.wires[wire - scene_.wires.data()],
                      carriesSize(wire), !carriesSize(wire) && !isShared};
      from.outputs.push_back(link);
      link.unit = unitOf_[box];
      units[to].inputs.push_back(link);
    }
  }
}

std::vector<Unit> UnitFinder::unitsIn(Index frame, std::span<const Index> boxes) {
  std::vector<Unit> units = gather(frame, boxes);
  connect(units, boxes);
  for (const Index box : boxes) unitOf_[box] = kNone;
  return inOrder(std::move(units));
}

}  // namespace nom::converters::scene
