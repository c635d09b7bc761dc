#include "Interpreter.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "Copies.h"
#include "SimdLoops.h"
#include "Strides.h"
#include "program/Reduce.h"
#include "program/RowPlan.h"

namespace nom::kernels {
namespace {

using Index = std::uint32_t;

/// The elements of one step through a row.
constexpr std::int64_t kStride = 256;

/// A running reduction, as its neutral element and a function that takes in more elements.
struct Reducer {
  double neutral;
  double (*add)(const void* elements, std::int64_t count, double total);
};

template <Reduction kReduction, typename T>
constexpr Reducer kReducer{
    neutral<kReduction, T>(), [](const void* elements, std::int64_t count, double total) {
      return reduceRow<kReduction>(static_cast<const T*>(elements), count, total);
    }};

template <typename T>
Reducer reducerFor(Opcode opcode) {
  if (opcode == Opcode::ReduceMax) return kReducer<Reduction::Max, T>;
  return opcode == Opcode::ReduceMin ? kReducer<Reduction::Min, T> : kReducer<Reduction::Sum, T>;
}

class Interpreter final : public TileKernel {
 public:
  Interpreter(const Program& program, const std::vector<bool>& loadVaries)
      : program_(program), plan_(program, loadVaries, true), loops_(program.instructions.size()) {
    for (Index index = 0; index < loops_.size(); ++index) {
      const Instruction& instruction = program.instructions[index];
      if (!plan_.varies[index]) uniforms_.push_back(newRegister(index));
      if (instruction.operands().empty() || isReduction(instruction.opcode)) continue;
      const DType operand = program.operandType(instruction);
      loops_[index] = quickestLoop(instruction.opcode, operand, instruction.type);
    }
    for (const RowPlan::Pass& pass : plan_.passes) layouts_.push_back(layOut(pass));
  }

  std::int64_t scratchBytes(std::int64_t length) const override {
    return registerBytes_ + keptWidth_ * inLines(length);
  }

  void run(const Tile& tile) const override {
    Run run{tile, std::vector<std::byte*>(loops_.size()), std::vector<double>(loops_.size())};
    for (const Place& place : uniforms_) run.values[place.value] = addressOf(place, run, 0);
    for (; run.row < tile.rows; ++run.row) {
      for (std::size_t pass = 0; pass < layouts_.size(); ++pass) {
        for (const Index index : plan_.passes[pass].once) computeOnce(index, run);
        if (plan_.passes[pass].hasLoop()) sweep(plan_.passes[pass], layouts_[pass], run);
      }
      for (std::size_t store = 0; store < program_.stores.size(); ++store) {
        const auto [value, isPerRow] = program_.stores[store];
        if (isPerRow)
          std::memcpy(addressOf(streamOfStore(store), run, 0), run.values[value],
                      sizeOf(program_.storedType(store)));
      }
    }
  }

 private:
  /// Where the elements of a value are.
  struct Place {
    enum class Kind : std::uint8_t { Register, Kept, Stream };
    Index value;
    Kind kind;
    /// A register's offset, the widths of the rows that are kept before this one, or a stream.
    std::int64_t at;
  };
  /// Where a pass has each of its values, and where else some must go.
  struct Layout {
    std::vector<Place> places, copies;
  };
  struct Run {
    const Tile& tile;
    std::vector<std::byte*> values;
    std::vector<double> totals;
    std::int64_t row = 0;
  };

  std::int64_t widthOf(Index index) const {
    return static_cast<std::int64_t>(sizeOf(program_.instructions[index].type));
  }
  Place newRegister(Index index) {
    return {index, Place::Kind::Register,
            std::exchange(registerBytes_, registerBytes_ + kStride * widthOf(index))};
  }
  Place streamOfLoad(Index index) const {
    return {index, Place::Kind::Stream, program_.instructions[index].arguments[0]};
  }
  Place streamOfStore(std::size_t store) const {
    return {program_.stores[store].value, Place::Kind::Stream,
            static_cast<std::int64_t>(program_.loads.size() + store)};
  }

  Layout layOut(const RowPlan::Pass& pass) {
    Layout layout;
    for (const Index index : pass.recalled) layout.places.push_back(kept_.at(index));
    for (const Index store : pass.stores) layout.copies.push_back(streamOfStore(store));
    for (const Index index : pass.kept) {
      layout.copies.push_back(kept_[index] = {index, Place::Kind::Kept, keptWidth_});
      keptWidth_ += widthOf(index);
    }

    std::map<Index, Index> lastUse;
    for (const Index index : pass.each) {
      for (const Index operand : program_.instructions[index].operands()) lastUse[operand] = index;
    }
    for (const Index index : pass.reductions)
      lastUse.erase(program_.instructions[index].arguments[0]);
    // By type, so that a loop that works in place reads each element before it writes it.
    std::map<DType, std::vector<std::int64_t>> idle;
    std::map<Index, std::int64_t> held;
    for (const Index index : pass.each) {
      const Instruction& instruction = program_.instructions[index];
      for (const Index operand : instruction.operands()) {
        const auto last = lastUse.find(operand);
        if (last == lastUse.end() || last->second != index || !held.contains(operand)) continue;
        idle[program_.instructions[operand].type].push_back(held.extract(operand).mapped());
      }
      if (instruction.opcode == Opcode::Load) {
        layout.places.push_back(streamOfLoad(index));
      } else if (const auto copy = std::ranges::find(layout.copies, index, &Place::value);
                 copy != layout.copies.end()) {
        layout.places.push_back(*copy);
        layout.copies.erase(copy);
      } else {
        std::vector<std::int64_t>& free = idle[instruction.type];
        if (free.empty()) free.push_back(newRegister(index).at);
        layout.places.push_back({index, Place::Kind::Register, held[index] = free.back()});
        free.pop_back();
      }
    }
    return layout;
  }

  std::byte* addressOf(const Place& place, const Run& run, std::int64_t column) const {
    if (place.kind == Place::Kind::Register) return run.tile.scratch + place.at;
    const std::int64_t inRow = column * widthOf(place.value);
    if (place.kind == Place::Kind::Kept)
      return run.tile.scratch + registerBytes_ + place.at * inLines(run.tile.length) + inRow;
    const Stream& stream = run.tile.streams[static_cast<std::size_t>(place.at)];
    return stream.start + run.row * stream.rowStep + inRow;
  }

  void call(Index index, Run& run, std::int64_t count) const {
    const auto& [a, b, c] = program_.instructions[index].arguments;
    loops_[index](run.values[index], run.values[a], run.values[b], run.values[c],
                  static_cast<std::size_t>(count));
  }

  /// Fills a value's register with one element.
  void spread(Index index, const void* element, Run& run) const {
    std::array<std::byte, sizeof(double)> copy{};
    std::memcpy(copy.data(), element, sizeOf(program_.instructions[index].type));
    copyRow(run.values[index], copy.data(), std::min(kStride, run.tile.length), 0, widthOf(index));
  }

  void computeOnce(Index index, Run& run) const {
    const Instruction& instruction = program_.instructions[index];
    if (instruction.opcode == Opcode::Constant) {
      if (run.row == 0) spread(index, &instruction.bits, run);
    } else if (instruction.opcode == Opcode::Load) {
      spread(index, addressOf(streamOfLoad(index), run, 0), run);
    } else {
      call(index, run, 1);
      spread(index, run.values[index], run);
    }
  }

  Reducer reducerOf(Index index) const {
    const Instruction& instruction = program_.instructions[index];
    return (instruction.type == DType::Float32 ? reducerFor<float>
                                               : reducerFor<double>)(instruction.opcode);
  }

  void sweep(const RowPlan::Pass& pass, const Layout& layout, Run& run) const {
    const std::int64_t length = run.tile.length;
    for (const Index index : pass.reductions) run.totals[index] = reducerOf(index).neutral;
    for (std::int64_t column = 0; column < length; column += kStride) {
      const std::int64_t count = std::min(kStride, length - column);
      for (const Place& place : layout.places)
        run.values[place.value] = addressOf(place, run, column);
      for (const Index index : pass.each) {
        if (loops_[index]) call(index, run, count);
      }
      for (const Index index : pass.reductions) {
        run.totals[index] = reducerOf(index).add(
            run.values[program_.instructions[index].arguments[0]], count, run.totals[index]);
      }
      for (const Place& copy : layout.copies) {
        std::memcpy(addressOf(copy, run, column), run.values[copy.value],
                    static_cast<std::size_t>(count * widthOf(copy.value)));
      }
    }
    for (const Index index : pass.reductions) {
      const Instruction& instruction = program_.instructions[index];
      const double wide =
          run.totals[index] /
          (instruction.opcode == Opcode::ReduceMean ? static_cast<double>(length) : 1);
      const auto narrow = static_cast<float>(wide);
      spread(index, instruction.type == DType::Float32 ? static_cast<const void*>(&narrow) : &wide,
             run);
    }
  }

  const Program& program_;
  RowPlan plan_;
  /// Null for a load, a constant or a reduction.
  std::vector<Loop> loops_;
  /// The registers of the values that do not change along a row.
  std::vector<Place> uniforms_;
  std::vector<Layout> layouts_;
  std::map<Index, Place> kept_;
  std::int64_t registerBytes_ = 0, keptWidth_ = 0;
};

}  // namespace

std::unique_ptr<TileKernel> interpret(const Program& program, const std::vector<bool>& loadVaries) {
  return std::make_unique<Interpreter>(program, loadVaries);
}

}  // namespace nom::kernels
