// A trace as a list of steps over numbered slots, and the modules that are built from it.
//
// Arrays are known by their ids, and are not wrapped. So each of several tapes on one stack sees
// every operation, and what is an argument to one is an ordinary result to those below it.
#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "Cell.h"
#include "nomnigraph/Representations/Builder.h"

namespace nom::eager {

using SlotId = std::size_t;
using SlotIds = std::vector<SlotId>;
/// An operand that is left out.
inline constexpr SlotId kAbsent = SIZE_MAX;

struct Slot : TracedValue {
  enum class Origin : std::uint8_t { Argument, Captured, Created, Computed };

  Origin origin = Origin::Computed;
  /// The same whatever the graph's inputs.
  bool isFixed = false;
  std::uint64_t id = 0;
  /// A snapshot. Of a computed slot, only if the tape holds results or it is in wrapped memory.
  Array held;
  /// The arrays that have had this value, beginning with the one that it was first met in.
  std::vector<std::weak_ptr<Cell>> cells;
  /// Of a captured array: its `drops` when it was met.
  std::uint64_t drops = 0;
  /// Of an argument: the names of its sizes, by axes from 0 on.
  SizeNames sizeNames;
};

/// How much of an array the program has learned.
struct Part {
  enum class Kind : std::uint8_t { Rank, Size, CheckedShape, WholeShape, Value };
  bool operator==(const Part&) const = default;

  Kind kind = Kind::WholeShape;
  std::size_t axis = 0;
};

struct Step {
  Operation operation() const { return {*def, attributes, results.size(), device}; }

  const repr::OpDef* def = nullptr;
  std::shared_ptr<const repr::OpDef> owner;
  repr::Attributes attributes;
  std::optional<Device> device;
  SlotIds operands, results;
  std::string scope;
  /// Part of a derivative, which follows from the tape and not from what the program read.
  bool isDerived = false;
};
using Steps = std::vector<const Step*>;

/// Something that the program learned of a slot that is not fixed.
struct Reading {
  bool holdsFor(const Array& array) const;

  SlotId slot = 0;
  Shape shape;
  /// Empty where only the shape was read.
  TensorData value;
  std::size_t stepsBefore = 0;
  /// Read for a derivative, and not by the program.
  bool isDerived = false;
  Part part;
  std::size_t slotsBefore = 0;
};

class Tape {
 public:
  struct Options : TraceOptions {
    bool holdsResults = false;
    bool isDeferred = false;
    /// For jit: captured arrays count their drops, and an error is a reading of its operands.
    bool isForReplay = false;
    std::uint64_t time = tick();
  };

  explicit Tape(const Options& settings) : options(settings) {}

  std::vector<Array> apply(const Operation& operation, std::span<const Array> operands);
  void notice(Transformation::Event event, const Array& array);
  void noteReading(const Array& array, Part part);
  /// A copy of `value`, made by way of the whole stack, which to this tape is an argument.
  Array argument(const std::string& name, const Array& value);

  std::optional<SlotId> find(const Array& array) const;
  /// Captures an array that it has not met, or whose elements have changed behind its back.
  SlotId slotOf(const Array& array);
  /// What these slots are computed by, in order.
  Steps stepsFor(const SlotIds& wanted) const;
  /// Whether the program could have chosen one of these steps by the reading.
  bool couldSteer(const Reading& reading, const Steps& chosen) const;
  /// "the value of 'x'", "the shape of the result of NonZero".
  std::string describe(const Reading& reading) const;

  const Options options;
  /// Reading an array that a slot holds may add a slot.
  std::deque<Slot> slots;
  std::vector<Step> steps;
  std::vector<Reading> readings;
  bool isDeriving = false;
  /// Whether one array was captured with two values, which no later run can tell apart.
  bool hasRecaptured = false;

 private:
  std::uint64_t keyOf(const Array& array) const;
  SlotId add(const Array& array, Slot::Origin origin, bool isFixed);
  std::vector<Array> defer(const Operation& operation, std::span<const Array> operands,
                           const SlotIds& ids) const;
  std::vector<Array> passDown(const Operation& operation, std::span<const Array> operands);

  std::unordered_map<std::uint64_t, SlotId> byKey_;
  std::unordered_map<SlotId, std::size_t> lastReadings_;
  /// The Identity of an argument, on its way down. Layers above may send operations of their own.
  struct Awaited {
    const Operation* operation;
    std::string name;
  };
  std::optional<Awaited> awaited_;
};

/// A Tracer whose tape is within reach.
class OpenTracer final : public Tracer {
 public:
  explicit OpenTracer(const Tape::Options& options) : Tracer(std::make_unique<Tape>(options)) {}
  using Tracer::tape;

  /// Starts it, and returns the arguments as `f` is to get them. They are the first slots.
  Flat begin(const Flat& args);
};

/// Builds a module from a tape. A slot that is no input, and that no step has made, is baked in.
class TapeBuilder {
 public:
  /// `steps` are all that will be added.
  TapeBuilder(const Tape& tape, const Steps& steps);

  bool has(SlotId slot) const { return static_cast<bool>(values_[slot]); }
  repr::NodeRef input(SlotId slot, const std::string& name);
  repr::NodeRef value(SlotId slot);
  void add(const Step& step);
  /// Adds an output under a name of its own, and returns that name.
  std::string output(repr::NodeRef value);
  /// Makes `name` unique among the values' names, and takes it.
  std::string claim(const std::string& name);

  /// Gives the module the oldest opset, from the default on, that has its operators and their
  /// types.
  void chooseOpset();

  /// Inputs have these sizes in the place of their names.
  std::map<std::string, std::int64_t> fixedSizes;
  repr::NNModule module{repr::kNewestOpset};
  repr::Builder builder{module};

 private:
  const Tape& tape_;
  std::vector<repr::NodeRef> values_;
  std::set<std::string> names_;
  std::unordered_map<std::string, std::size_t> labelTotals_, labelsGiven_;
};

}  // namespace nom::eager
