#include "Tape.h"

#include <ranges>

#include "nomnigraph/Internal/Opsets.h"
#include "nomnigraph/Transformations/Opset.h"

namespace nom::eager {
namespace {

using namespace repr;
using Event = Transformation::Event;
using Origin = Slot::Origin;

/// Wrapped memory, and the arrays of a Recorder, change under one id.
bool hasChanged(const Slot& slot, const Array& array) {
  const Cell& cell = cellOf(array);
  if (slot.held.isNull() || (slot.origin != Origin::Captured && !cell.isWrapped())) return false;
  const kernels::RunValue& before = cellOf(slot.held).value;
  return cell.value.device != before.device || cell.value.tensor != before.tensor;
}

std::string labelOf(const Step& step) { return step.scope + std::string(step.def->shortName()); }

}  // namespace

bool Reading::holdsFor(const Array& array) const {
  return cellOf(array).shape() == shape && (!value || hostData(array) == value);
}

std::uint64_t Tape::keyOf(const Array& array) const {
  // A snapshot from before this trace stays as it is, while its original may change between runs.
  const Cell& cell = cellOf(array);
  return cell.id * 2 + (cell.frozenAt != 0 && cell.frozenAt < options.time ? 1 : 0);
}

std::optional<SlotId> Tape::find(const Array& array) const {
  const auto found = byKey_.find(keyOf(array));
  return found == byKey_.end() ? std::nullopt : std::optional(found->second);
}

SlotId Tape::add(const Array& array, Origin origin, bool isFixed) {
  using enum TracedValue::Kind;
  const Cell& cell = cellOf(array);
  Slot slot{{origin == Origin::Computed ? Internal
             : isFixed                  ? Constant
                                        : External,
             "", cell.dtype, cell.shape(), cell.device},
            origin,
            isFixed,
            cell.id};
  if (origin != Origin::Computed || options.holdsResults) slot.held = snapshot(array);
  slot.cells.push_back(Access::shared(array));
  slots.push_back(std::move(slot));
  return byKey_[keyOf(array)] = slots.size() - 1;
}

SlotId Tape::slotOf(const Array& array) {
  if (const std::optional<SlotId> known = find(array)) {
    if (!hasChanged(slots[*known], array)) return *known;
    if (slots[*known].origin != Origin::Captured) {
      fail(
          "the wrapped memory of {} has been written since a traced result was stored there; "
          "wrap it again",
          eager::describe(array));
    }
    hasRecaptured = true;
  }
  const SlotId id = add(array, Origin::Captured, options.captureAsConstant);
  if (options.isForReplay) {
    Cell& cell = cellOf(array);
    std::uint64_t since = cell.watchedSince;
    while (since < options.time && !cell.watchedSince.compare_exchange_weak(since, options.time)) {
    }
    slots[id].drops = cell.drops;
  }
  return id;
}

Array Tape::argument(const std::string& name, const Array& value) {
  const auto isTaken = [&](const Slot& slot) {
    return slot.origin == Origin::Argument && slot.name == name;
  };
  if (!name.empty() && std::ranges::any_of(slots, isTaken))
    fail("there is an input '{}' already", name);
  const Operation copy{operatorNamed("Identity"), {}};
  awaited_ = {&copy, name};
  try {
    Array result = dispatch(copy, {&value, 1}).front();
    if (awaited_) fail("the input '{}' was not passed down by a layer that started later", name);
    return result;
  } catch (...) {
    awaited_.reset();
    throw;
  }
}

std::vector<Array> Tape::defer(const Operation& operation, std::span<const Array> operands,
                               const SlotIds& ids) const {
  std::vector<bool> known;
  for (const SlotId id : ids) known.push_back(id != kAbsent && slots[id].isFixed);
  std::vector<Array> results;
  for (const Type& type : inferResults(operation, operands, known)) {
    std::optional<Shape> shape = type.staticShape();
    if (!shape) {
      fail("{}: the shape of its result depends on values, so it cannot be deferred",
           operation.def.name);
    }
    if (!operation.def.has(Trait::ReadsShape)) {
      results.push_back(placeholder(type.dtype(), *shape, deviceOf(operation, operands)));
      continue;
    }
    Ints sizes;
    for (const Dim& size : *type.elements()) sizes.push_back(size.constant().value_or(0));
    results.push_back(arrayOf({TensorData::of(*shape, sizes)}, Device::Cpu));
  }
  return results;
}

std::vector<Array> Tape::passDown(const Operation& operation, std::span<const Array> operands) {
  try {
    return dispatch(operation, operands);
  } catch (const Error&) {
    // The function may catch it, and go a way that it would not go for other values.
    for (const Array& operand : operands) {
      if (options.isForReplay && operand.hasValue()) noteReading(operand, {Part::Kind::Value});
    }
    throw;
  }
}

std::vector<Array> Tape::apply(const Operation& operation, std::span<const Array> operands) {
  if (awaited_ && awaited_->operation == &operation) {
    const Cell& given = cellOf(operands[0]);
    const Array copy = options.isDeferred && !given.value
                           ? placeholder(given.dtype, given.shape(), given.device)
                           : identity(operands[0]);
    slots[add(copy, Origin::Argument, false)].name = awaited_->name;
    awaited_.reset();
    return {copy};
  }

  Step step{.def = &operation.def,
            .owner = operation.def.self.lock(),
            .attributes = operation.attributes,
            .device = operation.device,
            .scope = scopePrefix(),
            .isDerived = isDeriving};
  bool isFixed = !operation.def.has(Trait::Random);
  for (const Array& operand : operands) {
    step.operands.push_back(operand.isNull() ? kAbsent : slotOf(operand));
    isFixed = isFixed && (operand.isNull() || slots[step.operands.back()].isFixed);
  }
  const bool defers = options.isDeferred && !isFixed;
  std::vector<Array> results =
      defers ? defer(operation, operands, step.operands) : passDown(operation, operands);
  for (Array& result : results) {
    // A layer below may have answered with an array that this one knows as something else.
    if (find(result)) result = identity(result);
    step.results.push_back(add(result, Origin::Computed, defers ? result.hasValue() : isFixed));
  }
  steps.push_back(std::move(step));
  return results;
}

void Tape::noteReading(const Array& array, Part part) {
  const bool isOfValue = part.kind == Part::Kind::Value;
  const SlotId id = slotOf(array);
  Slot& slot = slots[id];
  (isOfValue ? slot.isValueRead : slot.isShapeRead) = true;
  // Only a shape that is computed, or has named sizes, can differ from run to run.
  const bool shapeVaries = slot.origin == Origin::Computed || !slot.sizeNames.empty();
  if (slot.isFixed || (!isOfValue && !shapeVaries)) return;
  if (const auto last = lastReadings_.find(id); last != lastReadings_.end()) {
    const Reading* before = last->second < readings.size() ? &readings[last->second] : nullptr;
    if (before && before->slot == id && (before->isDerived || !isDeriving) &&
        (before->value || before->part == part) && before->holdsFor(array))
      return;
  }
  lastReadings_[id] = readings.size();
  readings.push_back({id, cellOf(array).shape(), isOfValue ? hostData(array) : TensorData(),
                      steps.size(), isDeriving, part, slots.size()});
}

void Tape::notice(Event event, const Array& array) {
  if (event == Event::Created) {
    add(array, Origin::Created, true);
  } else if (event == Event::ChangedInPlace) {
    Slot& slot = slots[slotOf(array)];
    slot.cells.push_back(Access::shared(array));
    if (cellOf(array).isWrapped() && slot.held.isNull()) slot.held = snapshot(array);
  } else if (event == Event::ValueRead) {
    noteReading(array, {Part::Kind::Value});
  } else {
    noteReading(array, {isOnlyChecking() ? Part::Kind::CheckedShape : Part::Kind::WholeShape});
  }
}

Steps Tape::stepsFor(const SlotIds& wanted) const {
  std::vector<bool> isNeeded(slots.size());
  for (const SlotId id : wanted) isNeeded[id] = true;
  Steps needed;
  for (const Step& step : steps | std::views::reverse) {
    if (std::ranges::none_of(step.results, [&](SlotId id) -> bool { return isNeeded[id]; }))
      continue;
    needed.push_back(&step);
    for (const SlotId id : step.operands) {
      if (id != kAbsent) isNeeded[id] = true;
    }
  }
  std::ranges::reverse(needed);
  return needed;
}

bool Tape::couldSteer(const Reading& reading, const Steps& chosen) const {
  if (options.ignoreReadings) return false;
  for (const Step* step : chosen | std::views::reverse) {
    if (reading.isDerived || !step->isDerived) return step >= steps.data() + reading.stepsBefore;
  }
  return false;
}

std::string Tape::describe(const Reading& reading) const {
  const Slot& slot = slots[reading.slot];
  std::string what = fmt::format("'{}'", slot.name);
  if (slot.name.empty()) {
    const Steps making = stepsFor({reading.slot});
    what = making.empty() ? "a captured array" : "the result of " + labelOf(*making.back());
  }
  return fmt::format("the {} of {}", reading.value ? "value" : "shape", what);
}

Flat OpenTracer::begin(const Flat& args) {
  Flat inner{.rest = args.rest};
  start();
  for (const Array& array : args.arrays) inner.arrays.push_back(tape().argument("", array));
  return inner;
}

TapeBuilder::TapeBuilder(const Tape& tape, const Steps& steps)
    : tape_(tape), values_(tape.slots.size()) {
  for (const Step* step : steps) ++labelTotals_[labelOf(*step)];
}

void TapeBuilder::chooseOpset() {
  int opset = NNModule::kDefaultOpset;
  bool lacksType = false;
  for (const NodeRef op : module.opsInOrder()) {
    int least = opset;
    while (least < kNewestOpset && !whyNotAtOpset(op, least).empty()) ++least;
    if (least == kNewestOpset && !whyNotAtOpset(op, least).empty()) {
      lacksType = true;
      least = nn::getDef(op).since;
    }
    opset = std::max(opset, least);
  }
  module.opset = opset;
  Rewriter rw(module);
  if (lacksType) transforms::tryToLegalize(rw, transforms::opsetTarget(opset));
}

std::string TapeBuilder::claim(const std::string& name) {
  std::string unique = name;
  for (int serial = 1; !name.empty() && !names_.insert(unique).second; ++serial)
    unique = fmt::format("{}[{}]", name, serial);
  return unique;
}

NodeRef TapeBuilder::input(SlotId slot, const std::string& name) {
  const Slot& source = tape_.slots[slot];
  Dims dims(source.shape.begin(), source.shape.end());
  for (const auto& [axis, size] : source.sizeNames)
    dims[axis] = fixedSizes.contains(size) ? Dim(fixedSizes.at(size)) : Dim::named(size);
  return values_[slot] = builder.input(name, {source.dtype, std::move(dims)});
}

NodeRef TapeBuilder::value(SlotId slot) {
  if (slot == kAbsent) return builder.absent();
  const Slot& source = tape_.slots[slot];
  if (!has(slot)) values_[slot] = builder.constant(hostData(source.held), claim(source.name));
  return values_[slot];
}

void TapeBuilder::add(const Step& step) {
  // ONNX Runtime fails on a Squeeze whose last operand has an empty name.
  std::span<const SlotId> given = step.operands;
  while (!given.empty() && given.back() == kAbsent) given = given.first(given.size() - 1);
  std::vector<NodeRef> operands;
  for (const SlotId slot : given) operands.push_back(value(slot));
  const std::vector<NodeRef> results =
      isAddc(*step.def)
          ? step.def->body(
                {builder, *NeuralNetOperator::create(*step.def, step.attributes), operands})
          : builder.ops(step.results.size(), *step.def, operands, step.attributes);

  std::string label = labelOf(step);
  if (labelTotals_[label] > 1) label += fmt::format("[{}]", labelsGiven_[label]++);
  nn::get<NeuralNetOperator>(nn::getProducer(results.front()))->setLabel(std::move(label));
  for (std::size_t index = 0; const SlotId slot : step.results) {
    values_[slot] = results[index++];
    nn::get<Tensor>(values_[slot])->setName(claim(tape_.slots[slot].name));
  }
}

std::string TapeBuilder::output(NodeRef value) {
  std::string name = claim(fmt::format("output{}", module.body().terminator()->getInDegree()));
  builder.output(value, name);
  return name;
}

}  // namespace nom::eager
