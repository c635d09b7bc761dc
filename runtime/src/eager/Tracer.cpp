// The public face of a tape.
#include "Tape.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom {
namespace {

using namespace eager;
using repr::NNModule;
using repr::NodeRef;
using repr::Tensor;
namespace nn = repr::nn;

using Sizes = std::map<std::string, std::int64_t>;

/// The named sizes of the inputs, as they were traced.
Sizes tracedSizes(const Tape& tape) {
  Sizes sizes;
  for (const Slot& slot : tape.slots) {
    for (const auto& [axis, name] : slot.sizeNames) sizes.emplace(name, slot.shape[axis]);
  }
  return sizes;
}

/// Builds the steps for their types. Throws if they do not fit these sizes.
void addForTypes(TapeBuilder& graph, const Tape& tape, const Steps& steps, Sizes sizes = {}) {
  graph.fixedSizes = std::move(sizes);
  for (SlotId id = 0; id < tape.slots.size(); ++id) {
    if (tape.slots[id].kind == TracedValue::Kind::External) graph.input(id, "");
  }
  for (const eager::Step* step : steps) graph.add(*step);
}

/// The first size among those that were read which may differ in another run.
std::optional<Dim> varyingSize(const Reading& reading, const Type& type) {
  if (reading.value || !type.hasRank()) return Dim();
  for (std::size_t axis = 0; axis < type.rank(); ++axis) {
    const Dim& size = type.dims()[axis];
    const auto [kind, only] = reading.part;
    const bool matters = kind == Part::Kind::WholeShape ||
                         (kind == Part::Kind::Size && axis == only) ||
                         (kind == Part::Kind::CheckedShape && !size.isFromNames());
    if (matters && !size.isConstant()) return size;
  }
  return std::nullopt;
}

/// Those of a shape are dropped where the graph's input shapes decide it.
void refuseReadingsThatSteer(const Tape& tape, const Steps& steps, const SlotIds& outputs) {
  std::vector<const Reading*> suspects;
  SlotIds slots;
  for (const Reading& reading : tape.readings) {
    const auto isMadeAfterwards = [&](SlotId id) {
      return id >= reading.slotsBefore && tape.slots[id].origin == Slot::Origin::Created;
    };
    if (!tape.couldSteer(reading, steps) &&
        (tape.options.ignoreReadings || std::ranges::none_of(outputs, isMadeAfterwards)))
      continue;
    suspects.push_back(&reading);
    slots.push_back(reading.slot);
  }
  if (suspects.empty()) return;
  const Steps making = tape.stepsFor(slots);
  TapeBuilder graph(tape, making);
  addForTypes(graph, tape, making);
  for (const Reading* reading : suspects) {
    const std::optional<Dim> size = varyingSize(*reading, nn::getType(graph.value(reading->slot)));
    if (!size) continue;
    if (size->isFromNames()) {
      fail(
          "module: the program read {}, which holds the named size {}, and went on with the "
          "traced number. Read only other axes with size(axis), reshape with -1, or compute with "
          "call(\"Shape\", ...)",
          tape.describe(*reading), toString(*size));
    }
    fail(
        "module: the program read {} and went on, so the graph may be wrong for other inputs. "
        "Choose with where(), read while the trace is stopped, or set ignoreReadings",
        tape.describe(*reading));
  }
}

/// A constant may fit a named size only as it was traced. Multiples are tried, as they can still be
/// split into equal parts.
void refuseSizesThatAreFixed(const Tape& tape, const Steps& steps) {
  const Sizes traced = tracedSizes(tape);
  for (const auto& [name, size] : traced) {
    std::string reason;
    const auto fits = [&](std::int64_t other) {
      Sizes sizes = traced;
      sizes[name] = other;
      try {
        TapeBuilder graph(tape, steps);
        addForTypes(graph, tape, steps, std::move(sizes));
        return true;
      } catch (const Error& error) {
        if (reason.empty()) reason = fmt::format("with {}, {}", other, error.what());
        return false;
      }
    };
    if (fits(std::max<std::int64_t>(size * 2, 1)) || fits(size + 1) || (size > 2 && fits(size - 1)))
      continue;
    fail("module: the program works only where the named size {} is {}: {}", name, size, reason);
  }
}

/// The arguments, and then the captured arrays that the outputs need.
void addInputs(TapeBuilder& graph, const Tape& tape, const Steps& steps, const SlotIds& outputs) {
  std::set<SlotId> used(outputs.begin(), outputs.end());
  for (const eager::Step* step : steps) used.insert(step->operands.begin(), step->operands.end());
  for (SlotId id = 0; id < tape.slots.size(); ++id) {
    if (tape.slots[id].origin == Slot::Origin::Argument)
      graph.input(id, graph.claim(tape.slots[id].name));
  }
  for (const SlotId id : used) {
    if (id == kAbsent || graph.has(id) || tape.slots[id].kind != TracedValue::Kind::External)
      continue;
    const Slot& slot = tape.slots[id];
    const NodeRef input = graph.input(id, graph.claim(slot.name.empty() ? "captured" : slot.name));
    if (slot.held.hasValue()) nn::get<Tensor>(input)->setData(hostData(slot.held));
  }
}

}  // namespace

Tracer::Tracer(TraceOptions options) : Tracer(std::make_unique<Tape>(Tape::Options{options})) {}
Tracer::Tracer(std::unique_ptr<Tape> tape) : tape_(std::move(tape)) {}
Tracer::~Tracer() = default;

std::vector<Array> Tracer::apply(const Operation& operation, std::span<const Array> operands) {
  return tape_->apply(operation, operands);
}

void Tracer::notice(Event event, const Array& array) { tape_->notice(event, array); }

void Tracer::noticeSize(const Array& array, std::optional<std::size_t> axis) {
  tape_->noteReading(array, {axis ? Part::Kind::Size : Part::Kind::Rank, axis.value_or(0)});
}

Array Tracer::input(const std::string& name, const Array& value, const SizeNames& sizes) {
  if (std::ranges::count(layers(), this) == 0)
    fail("the input '{}' needs a trace that is started; call start() first", name);
  if (name.empty()) fail("an input needs a name");
  if (!tape_->options.isDeferred) valueOf(value);
  const Shape shape = cellOf(value).shape();
  Sizes known = sizes.empty() ? Sizes() : tracedSizes(*tape_);
  SizeNames byAxis;
  for (const auto& [given, size] : sizes) {
    if (!hasAxis(shape, given))
      fail("the input '{}' is {}, and has no axis {}", name, describe(value), given);
    const std::size_t axis = repr::wrapAxis(given, shape.size());
    if (size.empty() || !byAxis.emplace(axis, size).second)
      fail("axis {} of the input '{}' needs exactly one name", axis, name);
    if (const std::int64_t before = known.emplace(size, shape[axis]).first->second;
        before != shape[axis])
      fail("the size {} is {} already, but {} in the input '{}'", size, before, shape[axis], name);
  }
  Array argument = tape_->argument(scopePrefix() + name, value);
  for (Slot& slot : tape_->slots) {
    if (slot.origin == Slot::Origin::Argument && slot.name == scopePrefix() + name)
      slot.sizeNames = byAxis;
  }
  return argument;
}

void Tracer::name(const Array& array, const std::string& name) {
  Slot& slot = tape_->slots[tape_->slotOf(array)];
  if (slot.origin == Slot::Origin::Argument) fail("the input '{}' keeps its name", slot.name);
  slot.name = scopePrefix() + name;
}

std::vector<TracedValue> Tracer::values() const {
  return {tape_->slots.begin(), tape_->slots.end()};
}

NNModule Tracer::module(const NamedArrays& outputs) const {
  SlotIds slots;
  std::set<std::string> names;
  for (const auto& [name, array] : outputs) {
    const std::optional<SlotId> slot = tape_->find(array);
    if (!slot) fail("module: the output '{}' is no array of this trace", name);
    if (name.empty() || !names.insert(name).second)
      fail("module: each output needs a name of its own, and '{}' is none", name);
    slots.push_back(*slot);
  }
  for (const Slot& slot : tape_->slots) {
    if (slot.origin == Slot::Origin::Argument && names.contains(slot.name))
      fail("module: '{}' is the name of an input and of an output", slot.name);
  }
  const Steps steps = tape_->stepsFor(slots);
  refuseReadingsThatSteer(*tape_, steps, slots);
  refuseSizesThatAreFixed(*tape_, steps);

  TapeBuilder graph(*tape_, steps);
  for (const std::string& name : names) graph.claim(name);
  addInputs(graph, *tape_, steps, slots);
  for (const eager::Step* step : steps) graph.add(*step);
  for (std::size_t index = 0; index < slots.size(); ++index)
    graph.builder.output(graph.value(slots[index]), outputs[index].first);
  graph.chooseOpset();
  return std::move(graph.module);
}

}  // namespace nom
