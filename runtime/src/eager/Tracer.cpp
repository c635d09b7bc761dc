// The public face of a tape.
#include "Tape.h"

namespace nom {
namespace {

using namespace eager;
using repr::NNModule;
using repr::NodeRef;
using repr::Tensor;
namespace nn = repr::nn;

/// Those of a shape are dropped where the graph's input shapes decide it.
void refuseReadingsThatSteer(const Tape& tape, const Steps& steps) {
  std::vector<const Reading*> suspects;
  SlotIds slots;
  for (const Reading& reading : tape.readings) {
    if (!tape.couldSteer(reading, steps)) continue;
    suspects.push_back(&reading);
    slots.push_back(reading.slot);
  }
  if (suspects.empty()) return;
  const Steps making = tape.stepsFor(slots);
  TapeBuilder graph(tape, making);
  for (SlotId id = 0; id < tape.slots.size(); ++id) {
    if (tape.slots[id].kind == TracedValue::Kind::External) graph.input(id, "");
  }
  for (const eager::Step* step : making) graph.add(*step);
  for (const Reading* reading : suspects) {
    if (!reading->value && nn::getType(graph.value(reading->slot)).staticShape()) continue;
    fail(
        "module: the program read {} and went on, so the graph may be wrong for other inputs. "
        "Choose with where(), read while the trace is stopped, or set ignoreReadings",
        tape.describe(*reading));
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

Array Tracer::input(const std::string& name, const Array& value) {
  if (std::ranges::count(layers(), this) == 0)
    fail("the input '{}' needs a trace that is started; call start() first", name);
  if (name.empty()) fail("an input needs a name");
  if (!tape_->options.isDeferred) valueOf(value);
  return tape_->argument(scopePrefix() + name, value);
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
  refuseReadingsThatSteer(*tape_, steps);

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
