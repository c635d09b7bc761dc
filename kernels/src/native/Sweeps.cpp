#include "Sweeps.h"

#include <algorithm>
#include <bit>
#include <map>

#include "Frame.h"
#include "program/RowPlan.h"

namespace nom::kernels::native {
namespace {

using Index = std::uint32_t;

class SweepPlanner {
 public:
  SweepPlanner(const Program& program, const std::vector<bool>& loadVaries, int lanes,
               bool bypassesCache)
      : program_(program),
        plan_(program, loadVaries, true),
        lanes_(lanes),
        store_(bypassesCache ? Op::StorePastCache : Op::Store),
        values_(program.instructions.size()) {}

  Sweeps plan() && {
    Sweeps result;
    for (const RowPlan::Pass& pass : plan_.passes) result.sweeps.push_back(sweepOf(pass));
    storeRows(result.sweeps.emplace_back().before);
    prefetchInSlowest(result.sweeps);
    result.slots = kFirstFreeSlot + static_cast<Index>(slots_.size());
    result.keptRows = static_cast<Index>(keptStreams_.size());
    return result;
  }

 private:
  /// Starts on other steps, where no value is at hand yet.
  void open(Steps& steps, int vectors = 1, bool isTail = false) {
    steps_ = &steps;
    vectors_ = vectors;
    isTail_ = isTail;
    std::ranges::fill(values_, Floats());
  }

  Index streamOfStore(Index store) const {
    return static_cast<Index>(program_.loads.size()) + store;
  }

  /// Operands are computed when they are first needed, so that few values wait in registers. The
  /// depth is at most the size of a group.
  Floats valueOf(Index index) {
    if (values_[index].steps) return values_[index];
    const Instruction& instruction = program_.instructions[index];
    if (const auto slot = slots_.find(index); slot != slots_.end())
      return values_[index] = source(*steps_, Op::Slot, slot->second);
    if (std::ranges::count(recalled_, index) > 0)
      return values_[index] = source(*steps_, Op::Load, keptStreams_.at(index), vectors_);
    if (instruction.opcode == Opcode::Load)
      return values_[index] = load(instruction, plan_.varies[index]);
    for (const Index operand : instruction.operands()) valueOf(operand);
    return values_[index] = compute(*steps_, program_, instruction, values_);
  }

  Floats load(const Instruction& instruction, bool varies) {
    const Index stream = instruction.arguments[0];
    const auto read = [&](Op first, Op whole, Op tail) {
      return source(*steps_, !varies ? first : isTail_ ? tail : whole, stream, vectors_);
    };
    if (instruction.type == DType::Float16)
      return read(Op::SpreadHalf, Op::LoadHalves, Op::LoadHalvesTail);
    if (sizeOf(instruction.type) == 4) {
      const Floats words = read(Op::Spread, Op::Load, Op::LoadTail);
      return instruction.type == DType::Int32 ? apply(Op::IntsToFloats, 0, {words}) : words;
    }
    const Floats bytes = read(Op::SpreadBool, Op::LoadBools, Op::LoadBoolsTail);
    if (instruction.type != DType::Bool) return bytesToFloats(bytes, instruction.type);
    return apply(Op::ShiftRight, 31, {apply(Op::SubInts, 0, {constant(*steps_, 0), bytes})});
  }

  void setSlot(Index index, Floats value) {
    const Index slot = kFirstFreeSlot + static_cast<Index>(slots_.size());
    apply(Op::SetSlot, slot, {value});
    slots_[index] = slot;
  }

  Op storeOf(DType type) const {
    if (type == DType::Float32) return isTail_ ? Op::StoreTail : store_;
    if (type == DType::Float16) return isTail_ ? Op::StoreHalvesTail : Op::StoreHalves;
    return isTail_ ? Op::StoreBytesTail : Op::StoreBytes;
  }

  /// A value that does not change along the row is stored once for each vector too.
  void write(Op op, Index stream, Floats value) {
    if (op == Op::StoreBytes || op == Op::StoreBytesTail) {
      const bool isMask = program_.storedType(stream - streamOfStore(0)) == DType::Bool;
      value = isMask ? apply(Op::And, 0, {value, source(*steps_, Op::Constant, 1)})
                     : apply(Op::FloatsToInts, 0, {value});
    }
    const Floats tail =
        op == Op::StoreTail ? source(*steps_, Op::Slot, kTailSlot) : Floats{.first = kNoStep};
    for (Index vector = 0; vector < static_cast<Index>(vectors_); ++vector) {
      steps_->push_back({op,
                         static_cast<std::uint8_t>(vector),
                         stream,
                         {value.first + (value.count > 1 ? vector : 0), tail.first, kNoStep}});
    }
  }

  Steps bodyOf(const RowPlan::Pass& pass, int vectors, bool isTail) {
    Steps steps;
    open(steps, vectors, isTail);
    // In the program's order, so that a result leaves its register before the next is begun.
    std::multimap<Index, std::pair<Op, Index>> writes;
    for (const Index store : pass.stores)
      writes.insert({program_.stores[store].value,
                     {storeOf(program_.storedType(store)), streamOfStore(store)}});
    for (const Index index : pass.kept) writes.insert({index, {Op::Store, keptStreams_.at(index)}});
    for (const auto& [index, to] : writes) write(to.first, to.second, valueOf(index));

    for (Index total = 0; total < pass.reductions.size(); ++total) {
      const Instruction& reduction = program_.instructions[pass.reductions[total]];
      Floats value = valueOf(reduction.arguments[0]);
      if (isTail) {
        value = apply(Op::Select, 0,
                      {source(steps, Op::Slot, kTailSlot), value,
                       constant(steps, neutralOf(reduction.opcode))});
      }
      apply(Op::SetTotal, total,
            {accumulate(reduction.opcode, source(steps, Op::Total, total), value)});
    }
    return steps;
  }

  /// More vectors side by side hide more waiting, until they overflow the registers, or the code
  /// overflows the processor's cache of decoded instructions.
  static int vectorsFor(const Steps& one) {
    constexpr std::size_t kMostSteps = 1200;
    return static_cast<int>(std::bit_floor(std::clamp<std::size_t>(kMostSteps / one.size(), 1, 4)));
  }

  Sweep sweepOf(const RowPlan::Pass& pass) {
    Sweep sweep{.totals = static_cast<int>(pass.reductions.size())};
    recalled_.clear();
    open(sweep.before);
    for (const Index index : pass.once) {
      if (program_.instructions[index].opcode != Opcode::Constant) setSlot(index, valueOf(index));
    }
    if (!pass.hasLoop()) return sweep;
    for (Index total = 0; const Index index : pass.reductions)
      apply(Op::SetTotal, total++,
            {constant(sweep.before, neutralOf(program_.instructions[index].opcode))});

    recalled_ = pass.recalled;
    for (const Index index : pass.kept) {
      const Index stream =
          streamOfStore(static_cast<Index>(program_.stores.size() + keptStreams_.size()));
      keptStreams_[index] = stream;
    }
    Steps one = bodyOf(pass, 1, false);
    if (const int vectors = vectorsFor(one); vectors > 1)
      sweep.bodies.push_back({vectors, bodyOf(pass, vectors, false)});
    sweep.bodies.push_back({1, std::move(one)});
    sweep.tail = bodyOf(pass, 1, true);

    open(sweep.after);
    for (Index total = 0; const Index index : pass.reductions) {
      const Opcode opcode = program_.instructions[index].opcode;
      Floats value = acrossLanes(opcode, source(sweep.after, Op::Total, total++), lanes_);
      if (opcode == Opcode::ReduceMean)
        value = apply(Op::Div, 0, {value, source(sweep.after, Op::Slot, kLengthSlot)});
      setSlot(index, value);
    }
    return sweep;
  }

  void storeRows(Steps& steps) {
    open(steps);
    for (Index index = 0; const Store& store : program_.stores) {
      if (store.isPerRow) apply(Op::StoreFirstLane, streamOfStore(index), {valueOf(store.value)});
      ++index;
    }
  }

  /// Only the first pass over a row waits for memory, so a later one fetches the next row
  /// meanwhile.
  void prefetchInSlowest(std::vector<Sweep>& sweeps) const {
    if (plan_.passes.size() < 2) return;
    Sweep& slowest =
        *std::ranges::max_element(sweeps, {}, [](const Sweep& sweep) { return sweep.tail.size(); });
    for (Index index = 0; const Instruction& instruction : program_.instructions) {
      if (plan_.varies[index++] && instruction.opcode == Opcode::Load &&
          sizeOf(instruction.type) == 4)
        slowest.prefetched.push_back(instruction.arguments[0]);
    }
  }

  const Program& program_;
  RowPlan plan_;
  int lanes_;
  Op store_;
  /// By instruction.
  std::map<Index, Index> slots_, keptStreams_;
  RowPlan::Indices recalled_;

  Steps* steps_ = nullptr;
  int vectors_ = 1;
  bool isTail_ = false;
  std::vector<Floats> values_;
};

}  // namespace

Sweeps planSweeps(const Program& program, const std::vector<bool>& loadVaries, int lanes,
                  bool bypassesCache) {
  return SweepPlanner(program, loadVaries, lanes, bypassesCache).plan();
}

}  // namespace nom::kernels::native
