// jit: a function's traces, and when one of them may stand for it.
#include <list>
#include <mutex>

#include "Tape.h"
#include "nomnigraph/Internal/Forks.h"
#include "nomnigraph/Transformations/Passes.h"

namespace nom::eager {
// It has a name because Traces::Cache, which a header declares, holds its types.
inline namespace replay {

using namespace repr;
using Origin = Slot::Origin;

/// The type, shape and device that a graph was made for.
struct Form {
  explicit Form(const TracedValue& value)
      : dtype(value.dtype), device(value.device), shape(value.shape) {}
  explicit Form(const Cell& cell) : dtype(cell.dtype), device(cell.device), shape(cell.shape()) {}
  bool fits(const Cell& cell) const {
    return cell.dtype == dtype && cell.device == device && cell.shape() == shape;
  }

  DType dtype;
  Device device;
  Shape shape;
};

struct Capture {
  std::weak_ptr<Cell> cell;
  std::uint64_t drops = 0;
  Form form;
};

/// Whether a change of `inputs[changed]` would show in another of them.
bool hasAlias(std::span<const Array> inputs, std::size_t changed) {
  const Cell& own = cellOf(inputs[changed]);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (index == changed || inputs[index].isNull()) continue;
    const Cell& other = cellOf(inputs[index]);
    if (&other == &own || (own.isWrapped() && other.isWrapped() &&
                           overlap(own.value.tensor.bytes(), other.value.tensor.bytes())))
      return true;
  }
  return false;
}

/// One run of a function as a graph. Its inputs are the arguments and then the captured arrays. Its
/// outputs are the results, the new values of the inputs that change, and what the function read.
class Trace {
 public:
  /// Runs `f`.
  Trace(const Flat& args, FlatFunction f, Flat& results) {
    std::vector<std::weak_ptr<Cell>> made;
    oldestAssigned() = UINT64_MAX;
    results = record(args, f, made);
    // An array that outlives the call was kept by the function, which a graph would not do.
    const auto isKept = [&](const std::weak_ptr<Cell>& weak) {
      const std::shared_ptr<Cell> cell = weak.lock();
      return cell && std::ranges::none_of(
                         captures_, [&](const Capture& each) { return each.cell.lock() == cell; });
    };
    const bool assignsOutside = oldestAssigned() < args.time;
    if (assignsOutside || std::ranges::any_of(made, isKept)) isRepeatable_ = false;
  }

  /// Whether it can never be replayed again.
  bool isStale() const {
    return !isRepeatable_ || std::ranges::any_of(captures_, [](const Capture& capture) {
      const std::shared_ptr<Cell> cell = capture.cell.lock();
      return !cell || cell->drops != capture.drops || !capture.form.fits(*cell);
    });
  }

  /// Changes nothing, and gives nothing, where the function might have gone another way.
  std::optional<Flat> replay(const Flat& args) const {
    std::vector<Array> all;
    if (!captures_.empty()) all = withCaptures(args);
    const std::span<const Array> inputs = captures_.empty() ? args.arrays : all;
    if (!takes(inputs)) return std::nullopt;

    std::call_once(compiled_, [&] {
      transforms::optimize(*module_);
      executable_ = compile(*module_, {.device = device_});
      module_.reset();
    });
    std::vector<kernels::RunValue> values;
    values.reserve(inputs.size());
    for (const Array& input : inputs) values.push_back(valueOf(input));
    try {
      values = Access::run(*executable_, std::move(values), {buffers_.get(), &sharedThreads()});
    } catch (const Error&) {
      return std::nullopt;  // the function will avoid the error, or raise it at its line
    }
    for (std::size_t index = outputDevices_.size(); const TensorData& seen : expected_) {
      if (values[index++].fetch({}) != seen) return std::nullopt;
    }

    Flat results{.time = args.time, .rest = rest_};
    results.arrays.reserve(outputDevices_.size());
    for (std::size_t index = 0; const Device device : outputDevices_)
      results.arrays.push_back(adopt(std::move(values[index++]), device, inputs));
    const std::size_t resultCount = outputDevices_.size() - changed_.size();
    for (std::size_t index = resultCount; const std::size_t input : changed_)
      overwrite(inputs[input], results.arrays[index++]);
    results.arrays.resize(resultCount);
    return results;
  }

 private:
  /// A captured array that is gone is null.
  std::vector<Array> withCaptures(const Flat& args) const {
    std::vector<Array> inputs;
    inputs.reserve(args.arrays.size() + captures_.size());
    inputs.assign(args.arrays.begin(), args.arrays.end());
    for (const Capture& capture : captures_) inputs.push_back(Access::handle(capture.cell.lock()));
    return inputs;
  }

  bool takes(std::span<const Array> inputs) const {
    const auto cannotChange = [&](std::size_t input) {
      const Cell& cell = cellOf(inputs[input]);
      return hasAlias(inputs, input) || cell.memory == Cell::Memory::WrappedConst ||
             (resizes_ && cell.isWrapped());
    };
    return std::ranges::all_of(inputs, &Array::hasValue) &&
           std::ranges::none_of(changed_, cannotChange) &&
           std::ranges::all_of(inputReadings_, [&](const Reading& reading) {
             return reading.holdsFor(inputs[reading.slot]);
           });
  }

  Flat record(const Flat& args, FlatFunction f, std::vector<std::weak_ptr<Cell>>& made) {
    OpenTracer tracer({.isForReplay = true, .time = args.time});
    Tape& tape = tracer.tape();
    const Flat parameters = tracer.begin(args);
    const Flat own = f(parameters);
    tracer.stop();

    SlotIds outputs, inputSlots;
    for (const Array& result : own.arrays) outputs.push_back(tape.slotOf(result));
    for (SlotId id = 0; id < tape.slots.size(); ++id) {
      const Slot& slot = tape.slots[id];
      if (slot.kind == TracedValue::Kind::External) inputSlots.push_back(id);
      if (slot.origin == Origin::Captured)
        captures_.push_back({slot.cells.front(), slot.drops, Form(slot)});
      made.insert(made.end(), slot.cells.begin(), slot.cells.end());
    }
    const std::vector<Array> given = withCaptures(args), seen = withCaptures(parameters);
    for (std::size_t input = 0; input < seen.size(); ++input) {
      const Slot& before = tape.slots[inputSlots[input]];
      if (seen[input].isNull() || cellOf(seen[input]).id == before.id) continue;
      checkChange(given, input, seen[input]);
      changed_.push_back(input);
      outputs.push_back(tape.slotOf(seen[input]));
      resizes_ = resizes_ || cellOf(seen[input]).shape() != before.shape;
    }
    build(tape, inputSlots, outputs);
    isRepeatable_ = !tape.hasRecaptured;

    rest_ = own.rest;
    Flat results{.rest = own.rest};
    for (const Array& result : own.arrays) results.arrays.push_back(identity(result));
    for (const std::size_t input : changed_) {
      if (input < args.arrays.size()) overwrite(given[input], identity(seen[input]));
    }
    return results;
  }

  static void checkChange(std::span<const Array> given, std::size_t input, const Array& value) {
    if (hasAlias(given, input)) {
      fail("jit: the function changes an array {} in place that it is also given a second time",
           describe(given[input]));
    }
    const Cell& cell = cellOf(given[input]);
    if (cell.isWrapped() && cell.shape() != cellOf(value).shape())
      fail("jit: the result {} cannot be stored in {}", describe(value), describe(given[input]));
  }

  void build(const Tape& tape, const SlotIds& inputs, const SlotIds& outputs) {
    SlotIds wanted = outputs;
    for (const Reading& reading : tape.readings) wanted.push_back(reading.slot);
    const Steps steps = tape.stepsFor(wanted);
    TapeBuilder graph(tape, steps);
    for (const SlotId id : inputs) graph.input(id, fmt::format("input{}", id));
    for (const Step* step : steps) graph.add(*step);
    for (const SlotId id : outputs) {
      graph.output(graph.value(id));
      outputDevices_.push_back(tape.slots[id].device);
    }

    const auto expectShape = [&](SlotId id) {
      graph.output(graph.builder.op("Shape", {graph.value(id)}));
      expected_.push_back(TensorData::of(tape.slots[id].shape));
    };
    for (const Reading& reading : tape.readings) {
      if (const auto input = std::ranges::find(inputs, reading.slot); input != inputs.end()) {
        inputReadings_.emplace_back(reading).slot = static_cast<SlotId>(input - inputs.begin());
      } else if (reading.value) {
        graph.output(graph.value(reading.slot));
        expected_.push_back(reading.value);
      } else if (!nn::getType(graph.value(reading.slot)).staticShape()) {
        expectShape(reading.slot);
      }
    }
    for (SlotId id = 0; id < tape.slots.size(); ++id) {
      // Promotion goes by ranks, and reads them unnoticed.
      if (graph.has(id) && !nn::getType(graph.value(id)).hasRank()) expectShape(id);
      if (tape.slots[id].device == Device::Cuda) device_ = Device::Cuda;
    }
    module_ = std::move(graph.module);
  }

  std::vector<Capture> captures_;
  /// Each with the position of its input for a slot.
  std::vector<Reading> inputReadings_;
  std::vector<std::size_t> changed_;
  std::vector<Device> outputDevices_;
  std::vector<TensorData> expected_;
  std::vector<std::uint64_t> rest_;
  Device device_ = Device::Cpu;
  bool isRepeatable_ = true, resizes_ = false;

  // It is compiled for its first replay, which may never come.
  mutable std::once_flag compiled_;
  mutable std::optional<NNModule> module_;
  mutable std::optional<Executable> executable_;
  std::shared_ptr<kernels::BufferPool> buffers_ =
      std::make_shared<kernels::BufferPool>(kernels::hostAllocator());
};

/// As after a replay, no result is an argument, a captured array or another result.
Flat runPlainly(const Flat& args, FlatFunction f) {
  Flat results = f(args);
  for (Array& result : results.arrays) {
    if (Access::shared(result).use_count() > 1) result = identity(result);
  }
  return results;
}

using TraceList = std::vector<std::shared_ptr<const Trace>>;

struct Signature {
  explicit Signature(const Flat& args) : types(args.types), rest(args.rest) {
    for (const Array& array : args.arrays) forms.emplace_back(cellOf(array));
  }
  bool fits(const Flat& args) const {
    return args.types == types && args.rest == rest &&
           std::ranges::equal(forms, args.arrays, [](const Form& form, const Array& array) {
             return form.fits(cellOf(array));
           });
  }

  const void* types;
  std::vector<std::uint64_t> rest;
  std::vector<Form> forms;
  /// The newest first. Replaced whole, so that callers can go through it without the lock. Null
  /// once the function has gone so many ways that trying them costs more than running it.
  std::shared_ptr<const TraceList> traces = std::make_shared<TraceList>();
};

}  // namespace replay

struct Traces::Cache {
  static constexpr std::size_t kMostSignatures = 64, kMostTraces = 8;

  /// Under the lock.
  Signature& signatureOf(const Flat& args) {
    const auto found =
        std::ranges::find_if(signatures, [&](const Signature& each) { return each.fits(args); });
    if (found != signatures.end()) {
      signatures.splice(signatures.begin(), signatures, found);
    } else {
      signatures.emplace_front(args);
      if (signatures.size() > kMostSignatures) signatures.pop_back();
    }
    return signatures.front();
  }

  kernels::ForkSafeMutex mutex;
  /// The last used first.
  std::list<Signature> signatures;
  std::atomic<std::size_t> count = 0;
};

Traces::Traces() : cache_(std::make_shared<Cache>()) {}

std::size_t Traces::count() const { return cache_->count; }

Flat Traces::call(const Flat& args, FlatFunction f) const {
  if (!layers().empty()) return runPlainly(args, f);
  std::unique_lock lock(cache_->mutex);
  const std::shared_ptr<const TraceList> traces = cache_->signatureOf(args).traces;
  lock.unlock();
  if (!traces) return runPlainly(args, f);
  for (const std::shared_ptr<const Trace>& trace : *traces) {
    if (trace->isStale()) continue;
    if (std::optional<Flat> results = trace->replay(args)) return std::move(*results);
  }

  // The function may change an argument's shape.
  Signature signature(args);
  Flat results;
  auto kept = std::make_shared<TraceList>(1, std::make_shared<const Trace>(args, f, results));
  ++cache_->count;
  kept->insert(kept->end(), traces->begin(), traces->end());
  std::erase_if(*kept, [](const auto& trace) { return trace->isStale(); });
  if (signature.fits(args)) {
    lock.lock();
    cache_->signatureOf(args).traces = kept->size() > Cache::kMostTraces ? nullptr : kept;
  }
  return results;
}

}  // namespace nom::eager
