#include "Ledger.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "Compare.h"
#include "nomnigraph/Internal/Dice.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// What is known of a value or, failing that, what its file says.
Type likelyType(NodeRef value) {
  const Type &known = nn::getType(value),
             &stated = nn::get<Tensor>(value)->getPreserved().statedType;
  return known.hasRank() || !stated.hasRank() ? known : stated;
}

/// Which parameter of a Loop's body this is.
std::optional<std::size_t> placeInLoop(NodeRef value) {
  const Block* block =
      nn::get<Tensor>(value)->isParameter() ? nn::getDefiningBlock(value) : nullptr;
  if (!block || !block->owner() || !nn::hasTrait(block->owner(), Trait::Loops)) return std::nullopt;
  return std::ranges::find(block->parameters(), value) - block->parameters().begin();
}

}  // namespace

class Ledger::Run {
 public:
  Run(const Ledger& ledger, const Trial& trial, Effort& effort,
      const std::vector<std::size_t>& order)
      : trial_(trial), effort_(effort), slots_(ledger.makers_.size()) {
    for (const std::size_t index : order) {
      for (const Id id : ledger.entries_[index].operands) ++slots_[id].readers;
    }
  }

  Reading operandsOf(const Entry& entry) {
    Reading reading{.probe = entry.probe};
    for (const Id id : entry.operands) {
      Slot& slot = slots_[id];
      reading.values.push_back(--slot.readers == 0 ? std::exchange(slot.value, {}) : slot.value);
      if (reading.failure.empty()) reading.failure = slot.failure;
      reading.isGuessed = reading.isGuessed || slot.isGuessed;
    }
    return reading;
  }

  /// Returns false if the entry itself fails.
  bool perform(const Entry& entry, const Reading& operands) {
    const bool isMadeUp = entry.kind == Entry::Kind::MadeUp;
    std::string failure = isMadeUp ? "" : operands.failure;
    Values results(entry.results.size());
    bool hasFailed = false;
    try {
      if (failure.empty()) results = resultsOf(entry, operands);
      if (trial_.jitter && entry.excerpt) results = jittered(results, *trial_.jitter, true);
    } catch (const Error& error) {
      failure = error.what();
      hasFailed = true;
    }
    for (std::size_t index = 0; const Id id : entry.results) {
      Slot& slot = slots_[id];
      if (slot.readers > 0) slot.value = std::move(results[index]);
      slot.failure = failure;
      slot.isGuessed = operands.isGuessed || isMadeUp;
      ++index;
    }
    return !hasFailed;
  }

 private:
  struct Slot {
    kernels::RunValue value;
    std::string failure;
    std::size_t readers = 0;
    bool isGuessed = false;
  };

  Values resultsOf(const Entry& entry, const Reading& reading) {
    const Values& operands = reading.values;
    switch (entry.kind) {
      case Entry::Kind::Input: return {{input(entry)}};
      case Entry::Kind::Counter: {
        const Type& type = entry.types.front();
        const std::int64_t value =
            type.dtype() == DType::Bool ? 1 : static_cast<std::int64_t>(trial_.seed % 3);
        return {{TensorData::integerScalar(type.dtype(), value)
                     .reshaped(Shape(type.hasRank() ? type.rank() : 0, 1))}};
      }
      case Entry::Kind::Carried: return {carried(entry, operands)};
      case Entry::Kind::Like: return {{madeUp(Type(entry.types.front().dtype()), operands)}};
      case Entry::Kind::MadeUp: break;
      default: try { return entry.excerpt->run(operands, effort_);
        } catch (const Error&) {
          if (!reading.isGuessed) throw;  // else the guess was wrong, and another may serve
        }
    }
    Values results;
    for (const Type& type : entry.types)
      results.push_back({type.isAbsent() ? TensorData() : madeUp(type, operands)});
    return results;
  }

  TensorData input(const Entry& entry) {
    const auto given = trial_.feeds.find(entry.name);
    if (given == trial_.feeds.end() && !entry.fallback)
      fail("the input '{}' is {}, which cannot be made up", entry.name,
           toString(entry.types.front()));
    const TensorData& data = given == trial_.feeds.end() ? entry.fallback : given->second;
    const Type& type = entry.types.front();
    for (std::size_t axis = 0; type.hasRank() && axis < std::min(type.rank(), data.rank());
         ++axis) {
      if (const auto name = type.dims()[axis].name()) sizes_.emplace(*name, data.shape()[axis]);
    }
    return data.aligned();
  }

  /// The first trip may carry zeros, or nothing yet. A later one would have numbers.
  kernels::RunValue carried(const Entry& entry, const Values& operands) {
    kernels::RunValue first =
        operands.empty() ? kernels::RunValue{entry.fallback.aligned()} : operands.front();
    if (trial_.seed % 2 == 1) return first;
    if (first.sequence && first.sequence->empty()) {
      const Type item = entry.types.front().item();
      const Type likely = item.hasRank() ? item : Type(first.elementType, {1});
      first.sequence = std::make_shared<kernels::Sequence>(1, madeUp(likely, {}));
    }
    if (!isFloating(first.tensor.dtype())) return first;
    Shape shape = first.tensor.shape();
    std::ranges::replace(shape, 0, 2);
    return {dice_.tensor(first.tensor.dtype(), shape, {trial_.magnitude})};
  }

  /// What the type leaves open is taken from the operator's first operand.
  TensorData madeUp(const Type& type, const Values& operands) {
    const TensorData like = operands.empty() ? TensorData() : operands.front().tensor;
    const DType dtype = type.dtype() != DType::Unknown ? type.dtype()
                        : like                         ? like.dtype()
                                                       : DType::Float32;
    if (!holdsNumbers(dtype) || type.kind() == Type::Kind::Sequence)
      fail("a value of the type {} cannot be made up", toString(type));
    constexpr std::int64_t kAnySize = 3;
    Shape shape = like ? like.shape() : Shape{2, kAnySize};
    if (type.hasRank()) {
      if (shape.size() != type.rank()) shape.assign(type.rank(), kAnySize);
      for (std::size_t axis = 0; const Dim& dim : type.dims()) {
        const auto named = sizes_.find(dim.name().value_or(""));
        shape[axis] = named != sizes_.end() ? named->second : dim.constant().value_or(shape[axis]);
        ++axis;
      }
    }
    if (isFloating(dtype)) return dice_.tensor(dtype, shape, {trial_.magnitude});
    // Integers may be indices, or the steps of a quantised tensor.
    std::vector<double> values(static_cast<std::size_t>(elementCount(shape)));
    for (double& value : values)
      value = static_cast<double>(dice_.between(0, trial_.magnitude > 1 ? 100 : 1));
    return rules::detail::tensorOf(dtype, shape, values);
  }

  const Trial& trial_;
  Effort& effort_;
  std::vector<Slot> slots_;
  std::map<std::string, std::int64_t> sizes_;
  rules::detail::Dice dice_{~trial_.seed};
};

Ledger::Ledger(const NNModule& module, rules::RuleSet rules, std::size_t outputs)
    : rules_(std::move(rules)) {
  for (const NodeRef input : module.inputs()) idOf(input);
  for (const NodeRef op : module.body().operators()) {
    enterOperator(op, valuesReadBy(op));
    if (obstacle_.empty()) obstacle_ = entries_.back().name;
  }
  bodySize_ = entries_.size();
  Nodes probed = module.outputs();
  probed.resize(std::min(probed.size(), outputs));
  addProbe(probed);
}

std::size_t Ledger::addProbe(const Nodes& values) {
  for (const NodeRef value : values) idOf(value);
  add({.kind = Entry::Kind::Probe, .probe = probes_}, values, {});
  return probes_++;
}

void Ledger::addInput(NodeRef input, NodeRef like) {
  if (like) idOf(like);
  add({.kind = like ? Entry::Kind::Like : Entry::Kind::MadeUp, .types = {nn::getType(input)}},
      like ? Nodes{like} : Nodes(), {input});
}

void Ledger::alias(NodeRef from, NodeRef to) {
  const Id id = idOf(from);
  ids_.emplace(to, id);
}

Ledger::Id Ledger::idOf(NodeRef value) {
  for (Nodes pending{value}; !pending.empty();) {
    const NodeRef next = pending.back();
    if (ids_.contains(next)) {
      pending.pop_back();
      continue;
    }
    const Nodes sources = sourcesOf(next);
    const std::size_t before = pending.size();
    std::ranges::copy_if(sources, std::back_inserter(pending),
                         [&](NodeRef each) { return !ids_.contains(each); });
    if (pending.size() == before) enter(next, sources);
  }
  return ids_.at(value);
}

Nodes Ledger::sourcesOf(NodeRef value) {
  if (nn::hasProducer(value)) return valuesReadBy(nn::getProducer(value));
  const std::size_t place = placeInLoop(value).value_or(0);
  const NodeRef initial =
      place >= 2 ? nn::getInput(nn::getDefiningBlock(value)->owner(), place) : nullptr;
  return initial && nn::getDefiningBlock(initial) ? Nodes{initial} : Nodes();
}

void Ledger::enter(NodeRef value, const Nodes& sources) {
  if (nn::hasProducer(value)) return enterOperator(nn::getProducer(value), sources);
  const Block* block = nn::getDefiningBlock(value);
  const Tensor& tensor = *nn::get<Tensor>(value);
  Entry entry{.kind = Entry::Kind::MadeUp, .types = {likelyType(value)}};
  if (const auto place = placeInLoop(value)) {
    entry.kind = *place < 2 ? Entry::Kind::Counter : Entry::Kind::Carried;
    const NodeRef initial = nn::getInput(block->owner(), *place);
    if (initial && nn::getConstant(initial)) entry.fallback = *nn::getConstant(initial);
  } else if (tensor.getConstant()) {
    entry = {.kind = Entry::Kind::Input, .types = {Type()}, .fallback = *tensor.getConstant()};
  } else if (block && !block->owner()) {
    entry.kind = Entry::Kind::Input;
    entry.name = tensor.getName();
    if (tensor.getDefault()) entry.fallback = *tensor.getDefault();
  }
  add(std::move(entry), sources, {value});
}

void Ledger::enterOperator(NodeRef op, const Nodes& sources) {
  const Nodes results = nn::getOutputs(op);
  Entry entry{.excerpt = Excerpt(sources, {op}, results, rules_)};
  entry.name = entry.excerpt->obstacle();
  if (!entry.excerpt->canRun()) entry = {.kind = Entry::Kind::MadeUp, .name = entry.name};
  std::ranges::transform(results, std::back_inserter(entry.types), likelyType);
  add(std::move(entry), sources, results);
}

void Ledger::add(Entry entry, const Nodes& operands, const Nodes& results) {
  entry.place = entries_.size() < bodySize_ ? entries_.size() : 0;
  for (const NodeRef value : operands) {
    entry.operands.push_back(ids_.at(value));
    entry.place = std::max(entry.place, entries_[makers_[entry.operands.back()]].place);
  }
  for (const NodeRef value : results) {
    entry.results.push_back(static_cast<Id>(makers_.size()));
    ids_.emplace(value, entry.results.back());
    makers_.push_back(entries_.size());
  }
  entries_.push_back(std::move(entry));
}

void Ledger::run(const Trial& trial, Effort& effort, FunctionRef<void(const Reading&)> read) const {
  std::vector<std::size_t> order(entries_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return entries_[index].place; });
  Run run(*this, trial, effort, order);
  for (const std::size_t index : order) {
    const Entry& entry = entries_[index];
    const Reading operands = run.operandsOf(entry);
    if (entry.kind == Entry::Kind::Probe) {
      read(operands);
    } else {
      run.perform(entry, operands);
    }
  }
}

Ledger::Reach Ledger::reach(const Trial& trial, Effort& effort) const {
  std::vector<std::size_t> order(bodySize_);
  std::iota(order.begin(), order.end(), 0);
  Run run(*this, trial, effort, order);
  for (const std::size_t index : order) {
    const Entry& entry = entries_[index];
    const Reading operands = run.operandsOf(entry);
    // No size mends an input that cannot be made up, or a wrong guess.
    if (run.perform(entry, operands) || !entry.excerpt || operands.isGuessed) continue;
    Reach reach{index};
    std::vector<TensorData> tensors = entry.excerpt->constants();
    for (const kernels::RunValue& value : operands.values) tensors.push_back(value.tensor);
    for (const TensorData& each : tensors)
      std::ranges::copy(each.shape(), std::back_inserter(reach.sizesAtFailure));
    return reach;
  }
  return {bodySize_, true};
}

}  // namespace nom::transforms
