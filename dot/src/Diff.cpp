#include "Diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace nom::converters::scene {
namespace {

/// Marks the lines that only one of the two has, and puts them all into `after`.
void compareLines(const Box& before, Box& after) {
  const auto contents = [](const Box& box) {
    std::unordered_set<std::uint64_t> all{0};
    for (const Line& line : box.lines) all.insert(line.content);
    return all;
  };
  const auto old = contents(before), current = contents(after);
  if (old == current) return;
  after.mark = Mark::Changed;
  after.tooltip = fmt::format("before: {}\n\nafter: {}", before.tooltip, after.tooltip);
  std::unordered_map<std::string, Line*> added;
  for (Line& line : after.lines) {
    if (old.contains(line.content)) continue;
    line.mark = Mark::Added;
    added[line.text] = &line;
  }
  std::vector<Line> removed;
  for (const Line& line : before.lines) {
    if (current.contains(line.content)) continue;
    if (const auto same = added.find(line.text); same != added.end()) {
      *same->second = {line.text + ", other values", 0, Mark::Changed};
    } else {
      removed.push_back({line.text, 0, Mark::Removed});
    }
  }
  after.lines.insert(after.lines.begin(), removed.begin(), removed.end());
}

/// For each frame of `before`, the frame that stands for it in `after`, which gets those it lacks.
std::vector<Index> mergeFrames(const Scene& before, Scene& after, const std::vector<Index>& pairs) {
  // Names of scopes may differ, so a frame is where the boxes in it went.
  std::vector<Index> places(before.frames.size(), kNone);
  for (Index box = 0; box < pairs.size(); ++box) {
    if (pairs[box] == kNone) continue;
    Index old = before.boxes[box].frame, current = after.boxes[pairs[box]].frame;
    while (old != 0 && places[old] == kNone && current != 0 &&
           before.frames[old].kind == after.frames[current].kind &&
           before.frames[old].depth == after.frames[current].depth) {
      places[old] = current;
      old = before.frames[old].parent;
      current = after.frames[current].parent;
    }
  }
  places[0] = 0;
  std::unordered_map<std::string, Index> scopes;
  for (Index frame = 1; frame < after.frames.size(); ++frame)
    scopes.emplace(fmt::format("{} {}", after.frames[frame].parent, after.frames[frame].path),
                   frame);
  for (Index index = 1; index < places.size(); ++index) {
    Frame frame = before.frames[index];
    frame.parent = places[frame.parent];
    const auto same = scopes.find(fmt::format("{} {}", frame.parent, frame.path));
    if (frame.kind == Frame::Kind::Scope && same != scopes.end()) places[index] = same->second;
    if (places[index] != kNone) continue;
    places[index] = static_cast<Index>(after.frames.size());
    after.frames.push_back(std::move(frame));
  }
  return places;
}

/// Adds the wires of `before`, whose boxes are now at `places`, and marks what was wired anew.
void mergeWires(std::vector<Wire> old, const std::vector<Index>& places, Scene& scene) {
  const auto endOf = [](const Wire& wire) { return mix(wire.to, wire.slot); };
  const auto isKept = [&](Index box) {
    return scene.boxes[box].mark != Mark::Added && scene.boxes[box].mark != Mark::Removed;
  };
  const auto markChanged = [&](Index box, const char* how) {
    if (scene.boxes[box].mark != Mark::None) return;
    scene.boxes[box].mark = Mark::Changed;
    scene.boxes[box].lines.push_back({how});
  };
  std::unordered_map<std::uint64_t, std::size_t> current;
  for (std::size_t index = 0; Wire & wire : scene.wires) {
    wire.mark = Mark::Added;
    current[endOf(wire)] = index++;
  }
  for (Wire& wire : old) {
    wire.from = places[wire.from];
    wire.to = places[wire.to];
    wire.value = valueKey(wire.from, wire.result);
    const auto found = current.find(endOf(wire));
    if (found == current.end()) {
      markChanged(wire.to, "has lost an operand");
    } else {
      Wire& successor = scene.wires[found->second];
      current.erase(found);
      if (successor.value == wire.value) {
        successor.mark = Mark::None;
        continue;
      }
      if (isKept(wire.from) && isKept(successor.from)) markChanged(wire.to, "reads another value");
    }
    wire.mark = Mark::Removed;
    scene.wires.push_back(std::move(wire));
  }
  for (const auto& entry : current) markChanged(scene.wires[entry.second].to, "has a new operand");
}

}  // namespace

Scene overlay(Scene before, Scene after) {
  std::vector<Index> places = pairBoxes(before, after);
  const std::vector<Index> frames = mergeFrames(before, after, places);
  for (Box& box : after.boxes) box.mark = Mark::Added;
  for (Index index = 0; index < places.size(); ++index) {
    Box& old = before.boxes[index];
    if (places[index] == kNone) {
      old.mark = Mark::Removed;
      old.frame = frames[old.frame];
      places[index] = static_cast<Index>(after.boxes.size());
      after.boxes.push_back(std::move(old));
      continue;
    }
    Box& current = after.boxes[places[index]];
    current.mark = Mark::None;
    current.isCentre = current.isCentre || old.isCentre;
    compareLines(old, current);
  }
  mergeWires(std::move(before.wires), places, after);
  after.isMuted = true;
  return after;
}

}  // namespace nom::converters::scene
