// The graph of what stands directly in one block, function or layer, whatever the scopes are.
#pragma once

#include "Scene.h"

namespace nom::converters::scene {

/// A box, or an inner frame that is solid with all that is in it.
struct Unit {
  struct Link {
    Index unit = kNone;
    /// Which result goes to which operand.
    std::uint64_t ends = 0;
    Wire* wire = nullptr;
    bool isSize = false;
    /// It carries data, and is no wire of a value that many read.
    bool isStrong = false;
  };

  std::vector<Index> boxes;
  std::vector<Link> inputs, outputs;
  /// The innermost scope around it, and its own frame if it is one.
  Index scope = 0, frame = kNone;
  std::uint64_t form = 0;
  /// How much a path gains by passing it: most for weights, and then for products.
  std::size_t weight = 0;
  bool isEnd = false, isSize = false, isMarked = false;
  /// Data reach it from an input, or from outside the frame.
  bool isFed = false;

  bool isHeavy() const { return weight >= kProduct; }
  static constexpr std::size_t kProduct = 100, kWeights = 1000;
};

class UnitFinder {
 public:
  explicit UnitFinder(Scene& scene)
      : scene_(scene), links_(scene), unitOf_(scene.boxes.size(), kNone) {}

  /// `boxes` are all that are inside `frame`. Each unit comes after those that it reads; there are
  /// none if that cannot be.
  std::vector<Unit> unitsIn(Index frame, std::span<const Index> boxes);

 private:
  std::vector<Unit> gather(Index frame, std::span<const Index> boxes);
  void connect(std::vector<Unit>& units, std::span<const Index> boxes);

  Scene& scene_;
  Links links_;
  std::vector<Index> unitOf_;
};

/// Whether it is coloured or outlined.
bool hasMark(const Box& box);

}  // namespace nom::converters::scene
