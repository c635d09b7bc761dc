// What a picture shows: boxes, the wires between them, and frames around them.
//
// A scene is captured from a module, then compared, cropped or folded, and at last painted. Only
// capturing looks at the module. No step recurses over the length of a graph.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "nomnigraph/Representations/Module.h"

namespace nom::converters::scene {

using Index = std::uint32_t;
/// No box. At the end of a wire: a part of the model that the picture leaves out.
inline constexpr Index kNone = std::numeric_limits<Index>::max();

enum class Family : std::uint8_t {
  Product,
  Reduction,
  Pointwise,
  Movement,
  Size,
  Control,
  Defined,
  Unknown
};
inline constexpr std::size_t kFamilies = 8;

enum class Mark : std::uint8_t { None, NearMiss, Obstacle, Match, Removed, Added, Changed };
inline constexpr std::size_t kMarks = 7;

/// An attribute, a constant operand or a type.
struct Line {
  std::string text;
  /// A hash of all that the text stands for.
  std::uint64_t content = 0;
  Mark mark = Mark::None;
};

struct Cost {
  Cost& operator+=(const Cost& other);

  /// The elements of weights. One that several operators read counts for the first.
  double parameters = 0;
  /// Of products and convolutions, with each size that varies taken as 1.
  double multiplyAdds = 0;
  double seconds = 0;
};

struct Box;

/// What some boxes hold.
struct Tally {
  void add(const Box& box);
  Tally& operator+=(const Tally& other);

  std::map<std::pair<Family, std::string>, std::size_t> kinds;
  std::array<std::size_t, kMarks> marks{};
  std::set<std::size_t> regions;
  std::size_t operators = 0;
  Cost cost;
};

struct Box {
  enum class Kind : std::uint8_t { Operator, Input, Output, Parameter, Constant, Value, Group };
  bool isEnd() const { return kind == Kind::Input || kind == Kind::Output; }

  Kind kind = Kind::Operator;
  Family family = Family::Unknown;
  Mark mark = Mark::None;
  bool isOutlined = false;
  /// A neighbourhood starts here.
  bool isCentre = false;
  /// It holds a constant that is large enough to tell it from others of its kind.
  bool hasWeights = false;
  /// Of a partition, counted from 1. It is 0 outside all regions.
  std::size_t region = 0;
  Index frame = 0;
  /// Of a parameter, its place in its block.
  Index position = 0;
  /// Inside a function that is open, `call` is the model's own operator that it is a part of.
  repr::NodeRef node, call;
  /// A hash of what it does: its attributes and the types of its constants, but not their values.
  std::uint64_t form = 0;
  Cost cost;
  std::string title;
  std::vector<Line> lines;
  /// What `--around` knows it by, what hovering shows, and a remark to write beside it.
  std::string name, tooltip, note;
  /// Of a group.
  std::shared_ptr<const Tally> tally;
};

struct Wire {
  /// `Size` carries a shape, `Yield` a block's result, and `Back` a value to a loop's next trip.
  enum class Kind : std::uint8_t { Data, Size, Yield, Back };

  Index from = kNone, to = kNone;
  /// Which result it starts at, and which operand it ends at.
  Index result = 0;
  std::uint64_t slot = 0;
  /// The same for all wires of one value.
  std::uint64_t value = 0;
  Kind kind = Kind::Data;
  Mark mark = Mark::None;
  std::string name, type;
  bool showsType = true;
  /// It is a part of the main path from an input to an output.
  bool isMain = false;

  bool isInside() const { return from != kNone && to != kNone; }
};

inline std::uint64_t valueKey(Index box, Index result) { return std::uint64_t{box} << 32 | result; }

struct Frame {
  /// A `Block` belongs to an operator's box. Wires run straight through a `Group`.
  enum class Kind : std::uint8_t { Block, Group, Scope };
  /// Where a scope comes from. A `Stack` holds only `Layer`s, which are all alike. An `Aside` holds
  /// what is prepared for all layers, and a `Run` a stretch of operators that have no structure.
  enum class Origin : std::uint8_t { Name, Stack, Layer, Aside, Run, Function };

  /// Whether it must stay in one piece.
  bool isSolid() const {
    return kind != Kind::Scope || origin == Origin::Stack || origin == Origin::Layer ||
           origin == Origin::Function;
  }

  Kind kind = Kind::Block;
  Origin origin = Origin::Name;
  /// Comes before it. The first frame is the whole picture.
  Index parent = 0;
  /// The number of scopes from the top down to here.
  int depth = 0;
  std::string title;
  /// Of a scope, its whole name.
  std::string path;
  /// Of a function.
  repr::NodeRef call;
  /// Of a layer: the boxes that have a counterpart in every layer, in the same order in each.
  std::vector<Index> twins;
  /// Of a stack; and what its later layers held, once they are dropped.
  std::size_t layers = 0;
  std::shared_ptr<Tally> unseen;
};

struct Scene {
  std::vector<Box> boxes;
  std::vector<Wire> wires;
  std::vector<Frame> frames{Frame()};
  /// Marks have the colours, and all else is grey.
  bool isMuted = false;
  /// Each stack has lost all layers but its first.
  bool showsOneLayer = false;
  std::string title;
  std::vector<std::string> remarks;
  /// What has each mark, and all that there is, counted before any of it was collapsed.
  std::array<Tally, kMarks> marked;
  Tally total;
  /// The modules that the boxes inside functions belong to.
  std::vector<std::shared_ptr<const repr::NNModule>> bodies;

  /// The innermost frame around both.
  Index commonFrame(Index a, Index b) const;
};

/// A value with more users than this is drawn again beside each. Its wires would cross the whole
/// picture, and are what makes a layout slow. The main path is always drawn, and an operator that
/// reads only the value's shape is no user.
inline constexpr std::size_t kMostUsers = 5;

/// The forward wires at each box that have both ends in the picture.
class Links {
 public:
  explicit Links(const Scene& scene);

  std::span<const Wire* const> into(Index box) const { return in_.at(box); }
  std::span<const Wire* const> outOf(Index box) const { return out_.at(box); }
  bool isShared(const Wire& wire) const {
    return isShared_[static_cast<std::size_t>(&wire - wires_)];
  }
  /// Each box after those that it reads, and otherwise in the scene's order. The boxes on or behind
  /// a cycle come last.
  std::vector<Index> order() const;

 private:
  struct Lists {
    Lists(const Scene& scene, Index Wire::* end);
    std::span<const Wire* const> at(Index box) const {
      return std::span(wires).subspan(starts[box], starts[box + 1] - starts[box]);
    }
    std::vector<std::size_t> starts;
    std::vector<const Wire*> wires;
  };

  const Wire* wires_;
  Lists in_, out_;
  std::vector<bool> isShared_;
};

inline std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  a = (a ^ (a >> 31)) * 0x9e3779b97f4a7c15 + b + 1;
  return (a ^ (a >> 29)) * 0xbf58476d1ce4e5b9;
}

/// Keeps the boxes within `steps` wires of a centre. It passes a shared value only from the centre
/// that makes it.
void crop(Scene& scene, int steps);

/// Drops the other boxes. Their wires to what stays get a loose end.
void keepOnly(Scene& scene, const std::vector<bool>& kept);

/// Puts `groups[groupOf[box]]` in the place of each box that has a group and is not alone in it.
/// A group without a frame gets the one around its boxes, and its tally grows by theirs.
void fold(Scene& scene, const std::vector<Index>& groupOf, std::vector<Box> groups);

}  // namespace nom::converters::scene
