#include "nomnigraph/Runtime/Recorder.h"

#include <cmath>
#include <map>

#include "Derivatives.h"
#include "nomnigraph/Internal/Text.h"

namespace nom {
namespace {

using namespace eager;
using Origin = Slot::Origin;

std::unique_ptr<Tape> tapeFor(const RecorderOptions& options) {
  const TraceOptions trace{.captureAsConstant = true, .ignoreReadings = options.ignoreReadings};
  return std::make_unique<Tape>(Tape::Options{trace, true, options.deferred});
}

SlotId recorded(const Tape& tape, const Array& array, const char* role) {
  const std::optional<SlotId> slot = tape.find(array);
  if (!slot) fail("derivative: `{}`, {}, is no array of this Recorder", role, describe(array));
  if (!isFloating(array.dtype()))
    fail("derivative: `{}`, {}, is not floating", role, describe(array));
  return *slot;
}

std::vector<Array> heldValues(const Tape& tape) {
  std::vector<Array> values;
  values.reserve(tape.slots.size());
  for (const Slot& slot : tape.slots) values.push_back(slot.held);
  return values;
}

/// Computes one step again, with no layer hearing of it.
void rerun(const eager::Step& step, std::vector<Array>& values) {
  std::vector<Array> operands;
  for (const SlotId id : step.operands) operands.push_back(id == kAbsent ? Array() : values[id]);
  for (std::size_t index = 0; const Array& result : compute(step.operation(), operands))
    values[step.results[index++]] = result;
}

void giveVariables(const Tape& tape, const NamedArrays& given, std::vector<Array>& values) {
  std::vector<std::string> names;
  SlotIds ids;
  for (SlotId id = 0; id < tape.slots.size(); ++id) {
    const Slot& slot = tape.slots[id];
    if (slot.origin != Origin::Argument) continue;
    names.push_back(slot.name);
    ids.push_back(id);
    // A variable that was changed in place while nothing was recorded has a new value too.
    const Array own = Access::handle(slot.cells.front().lock());
    if (!own.isNull() && !tape.find(own)) values[id] = own;
  }
  for (const auto& [name, value] : given) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      fail("execute: there is no variable '{}'{}", name, didYouMean(name, names));
    values[ids[static_cast<std::size_t>(found - names.begin())]] = value;
  }
  for (const SlotId id : ids) {
    const Slot& slot = tape.slots[id];
    if (!values[id].hasValue()) fail("execute: the variable '{}' has no value", slot.name);
    if (values[id].dtype() != slot.dtype || cellOf(values[id]).shape() != slot.shape) {
      fail("execute: the variable '{}' is {}, but got {}", slot.name, describe(slot.held),
           describe(values[id]));
    }
    values[id] = adopt(valueOf(values[id]), slot.device, {&values[id], 1});
  }
}

void commit(Tape& tape, const std::vector<Array>& values) {
  for (SlotId id = 0; id < tape.slots.size(); ++id) {
    Slot& slot = tape.slots[id];
    if (slot.isFixed) continue;
    cellOf(values[id]).id = slot.id;
    slot.held = snapshot(values[id]);
    slot.shape = cellOf(slot.held).shape();
    for (const std::weak_ptr<Cell>& weak : slot.cells) {
      const Array array = Access::handle(weak.lock());
      if (array.isNull()) continue;
      if (slot.origin == Origin::Argument && !tape.find(array)) cellOf(array).id = slot.id;
      if (cellOf(array).id == slot.id) store(cellOf(array), slot.held);
    }
  }
}

Array jacobian(const Tape& tape, SlotId of, SlotId wrt, const rules::RuleSet& rules) {
  // The tape may grow meanwhile.
  const TracedValue result = tape.slots[of], source = tape.slots[wrt];
  const std::int64_t rows = tape.slots[of].held.size(), columns = elementCount(source.shape);
  if (rows == 0) return zeros({0, columns}, source.dtype).to(source.device);
  const Pullback pullback(tape, {of}, {wrt}, rules);
  const TensorData one = TensorData::scalar(result.dtype, 1);
  std::vector<Array> gradients;
  for (std::size_t row = 0; std::cmp_less(row, rows); ++row) {
    TensorData unit = TensorData::allocate(result.dtype, result.shape);
    std::fill_n(unit.mutableBytes(), unit.bytes().size(), std::byte{0});
    std::ranges::copy(one.bytes(), unit.mutableBytes() + row * one.bytes().size());
    gradients.push_back(reshape(pullback(std::vector{Array(unit)}).front(), {1, columns}));
  }
  return concat(gradients);
}

}  // namespace

Recorder::Recorder(RecorderOptions options)
    : Tracer(tapeFor(options)), options_(std::move(options)) {}

Array Recorder::variable(const std::string& name, DType dtype, const Shape& shape) {
  if (!options_.deferred) fail("the variable '{}' needs a value, or a deferred Recorder", name);
  return input(name, placeholder(dtype, shape, Device::Cpu));
}

void Recorder::execute(const NamedArrays& values) {
  const auto isOtherTracer = [&](const Transformation* layer) {
    return layer != this && dynamic_cast<const Tracer*>(layer);
  };
  if (std::ranges::any_of(layers(), isOtherTracer))
    fail("execute: another trace is running, and would not see the arrays change");
  std::vector<Array> all = heldValues(tape());
  giveVariables(tape(), values, all);

  Steps steps;
  for (const eager::Step& step : tape().steps) steps.push_back(&step);
  std::vector<Reading> steering;
  std::multimap<SlotId, std::size_t> bySlot;
  for (const Reading& reading : tape().readings) {
    if (!tape().couldSteer(reading, steps)) continue;
    bySlot.emplace(reading.slot, steering.size());
    steering.push_back(reading);
  }
  const auto check = [&](SlotId id) {
    for (auto [each, end] = bySlot.equal_range(id); each != end; ++each) {
      if (steering[each->second].holdsFor(all[id])) continue;
      fail(
          "execute: the program read {} and went on recording, and that would now differ. Choose "
          "with where(), read while the Recorder is stopped, or set ignoreReadings",
          tape().describe(steering[each->second]));
    }
  };
  for (SlotId id = 0; id < all.size(); ++id) {
    if (tape().slots[id].origin == Origin::Argument) check(id);
  }
  for (const eager::Step* step : steps) {
    if (!tape().slots[step->results.front()].isFixed) rerun(*step, all);
    std::ranges::for_each(step->results, check);
  }
  commit(tape(), all);
  tape().readings = std::move(steering);
}

Array Recorder::derivative(const Array& of, const Array& wrt) {
  const SlotId result = recorded(tape(), of, "of"), source = recorded(tape(), wrt, "wrt");
  struct Deriving {
    ~Deriving() {
      tape.isDeriving = false;
      if (started) started->stop();
    }
    Tape& tape;
    Recorder* started;
  };
  const Deriving deriving{tape(), isStarted() ? nullptr : this};
  if (deriving.started) start();
  tape().isDeriving = true;
  return jacobian(tape(), result, source, options_.rules);
}

DerivativeCheck Recorder::checkDerivative(const Array& of, const Array& wrt,
                                          const DerivativeCheckOptions& options) const {
  const SlotId result = recorded(tape(), of, "of"), source = recorded(tape(), wrt, "wrt");
  std::vector<Transformation*> others = layers();
  std::erase(others, this);
  const WithoutLayers unseen;
  // To a trace around this one, the answer is a reading of all that went in.
  for (Transformation* layer : others) {
    for (const Slot& slot : tape().slots) {
      const bool isSource = slot.origin == Origin::Argument || slot.origin == Origin::Captured;
      if (isSource && slot.held.hasValue()) layer->notice(Event::ValueRead, slot.held);
    }
  }
  std::vector<Array> values = heldValues(tape());
  const Array point = values[source];
  std::vector<double> elements = point.toVector<double>();
  const std::vector<double> exact =
      jacobian(tape(), result, source, options_.rules).toVector<double>();

  const Steps steps = stepsBetween(tape(), {result}, {source});
  const auto isCoarse = [&](SlotId id) {
    return isFloating(tape().slots[id].dtype) && tape().slots[id].dtype != DType::Float64;
  };
  const bool isFine =
      !isCoarse(source) && std::ranges::none_of(steps, [&](const eager::Step* step) {
        return std::ranges::any_of(step->results, isCoarse);
      });
  const double usual = isFine ? 1e-6 : 1e-2;
  // Returns what the element has been rounded to, and the result there.
  const auto probe = [&](std::size_t column, double offset) {
    const double own = std::exchange(elements[column], elements[column] + offset);
    values[source] = array(elements, point.shape()).to(point.dtype()).to(point.device());
    elements[column] = own;
    for (const eager::Step* step : steps) rerun(*step, values);
    return std::pair(values[source].data().doubleAt(static_cast<std::int64_t>(column)),
                     values[result].toVector<double>());
  };

  DerivativeCheck worst;
  for (std::size_t column = 0; column < elements.size(); ++column) {
    const double step =
        (options.step > 0 ? options.step : usual) * std::max(1.0, std::abs(elements[column]));
    const auto [low, below] = probe(column, -step);
    const auto [high, above] = probe(column, step);
    if (below.size() * elements.size() != exact.size() || above.size() != below.size())
      fail("checkDerivative: the shape of `of` changes with `wrt`");
    for (std::size_t row = 0; row < above.size(); ++row) {
      const double estimate = (above[row] - below[row]) / (high - low);
      const double derivative = exact[row * elements.size() + column];
      const double error = std::abs(derivative - estimate) / std::max(1.0, std::abs(estimate));
      if (error < worst.error || std::isnan(worst.error)) continue;
      worst = {error <= (options.tolerance > 0 ? options.tolerance : usual),
               error,
               static_cast<std::int64_t>(row),
               static_cast<std::int64_t>(column),
               derivative,
               estimate};
    }
  }
  return worst;
}

DerivativeCheck checkDerivative(FunctionRef<Array(const Array&)> f, const Array& x,
                                const DerivativeCheckOptions& options,
                                const rules::RuleSet& rules) {
  Recorder recorder({.rules = rules});
  recorder.start();
  const Array variable = recorder.variable("x", x);
  // By way of an operation, in case it is an array from outside.
  return recorder.checkDerivative(identity(f(variable)), variable, options);
}

}  // namespace nom
