#include "Interpreter.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "SimdLoops.h"
#include "Strides.h"

namespace nom::kernels {
namespace {

constexpr std::int64_t kTile = 256;
/// Fewer element operations than this are done before another thread has woken.
constexpr std::int64_t kWorthSharing = 1 << 18;

std::span<const std::uint32_t> argumentsOf(const Instruction& instruction) {
  return std::span(instruction.arguments)
      .first(static_cast<std::size_t>(arityOf(instruction.opcode)));
}

std::int64_t widthOf(DType type) { return static_cast<std::int64_t>(sizeOf(type)); }

}  // namespace

/// One thread's share of one run.
class Interpreter::Worker {
 public:
  Worker(const Interpreter& interpreter, const Binding& binding,
         std::span<const std::byte* const> operands, std::span<std::byte* const> results,
         const Context& context)
      : binding_(binding),
        scratch_(context.allocate(
            DType::UInt8, {static_cast<std::int64_t>(interpreter.registerOffsets_.back())})),
        values_(interpreter.steps_.size()) {
    const Program& program = interpreter.program_;
    for (std::uint32_t index = 0; index < values_.size(); ++index) {
      const Instruction& instruction = program.instructions[index];
      const Step& step = interpreter.steps_[index];
      if (step.tileRegister != kNone) {
        values_[index] = scratch_.mutableBytes() + interpreter.registerOffsets_[step.tileRegister];
      }
      if (step.loop) {
        calls_.push_back({step.loop, index, instruction.arguments});
      } else if (instruction.opcode == Opcode::Constant) {
        fill(index, reinterpret_cast<const std::byte*>(&instruction.bits), instruction.type);
      } else {
        addSource(index, instruction, operands[program.loads[instruction.arguments[0]].operand]);
      }
    }
    for (std::uint32_t result = 0; result < results.size(); ++result) {
      const std::uint32_t index = program.stores[result];
      sinks_.push_back({index, results[result], widthOf(program.instructions[index].type),
                        interpreter.steps_[index].result == result});
    }
  }

  void run(std::int64_t begin, std::int64_t end) {
    const std::int64_t length = binding_.extents.back();
    // A tile that stays inside a row can be read in place. Short rows are gathered instead.
    const bool keepsToRows = length >= kTile / 2;
    std::int64_t row = begin / length, column = begin % length;
    for (std::int64_t at = begin; at < end;) {
      const std::int64_t count = std::min({kTile, end - at, keepsToRows ? length - column : kTile});
      runTile(at, row, column, count);
      at += count;
      column += count;
      if (column < length) continue;
      row += column / length;
      column %= length;
    }
  }

 private:
  struct Call {
    Loop loop;
    std::uint32_t index;
    std::array<std::uint32_t, 3> arguments;
  };
  struct Source {
    std::uint32_t index;
    const std::byte* start;
    const Shape* strides;
    std::int64_t width;
    std::byte* tile;
    bool isContiguous;
  };
  struct Sink {
    std::uint32_t index;
    std::byte* start;
    std::int64_t width;
    bool isWrittenInPlace;
  };

  void fill(std::uint32_t index, const std::byte* element, DType type) {
    copyRow(values_[index], element, std::min(kTile, elementCount(binding_.extents)), 0,
            sizeOf(type));
  }

  void addSource(std::uint32_t index, const Instruction& load, const std::byte* operand) {
    const Binding::Access& access = binding_.loads[load.arguments[0]];
    const std::byte* start = operand + access.offset * widthOf(load.type);
    if (std::ranges::count(access.strides, 0) == std::ssize(access.strides))
      return fill(index, start, load.type);
    sources_.push_back({index, start, &access.strides, widthOf(load.type), values_[index],
                        access.strides == contiguousStrides(binding_.extents)});
  }

  const std::byte* locate(const Source& source, std::int64_t at, std::int64_t row,
                          std::int64_t column, std::int64_t count) const {
    if (source.isContiguous) return source.start + at * source.width;
    const std::int64_t length = binding_.extents.back(), stride = source.strides->back();
    for (std::int64_t done = 0; done < count; ++row, column = 0) {
      const std::int64_t offset =
          rowOffset(binding_.extents, *source.strides, row) + column * stride;
      const std::int64_t part = std::min(count - done, length - column);
      if (part == count && stride == 1) return source.start + offset * source.width;
      copyRow(source.tile + done * source.width, source.start + offset * source.width, part, stride,
              static_cast<std::size_t>(source.width));
      done += part;
    }
    return source.tile;
  }

  void runTile(std::int64_t at, std::int64_t row, std::int64_t column, std::int64_t count) {
    for (const Source& source : sources_) {
      values_[source.index] = const_cast<std::byte*>(locate(source, at, row, column, count));
    }
    for (const Sink& sink : sinks_) {
      if (sink.isWrittenInPlace) values_[sink.index] = sink.start + at * sink.width;
    }
    for (const auto& [loop, index, arguments] : calls_) {
      loop(values_[index], values_[arguments[0]], values_[arguments[1]], values_[arguments[2]],
           static_cast<std::size_t>(count));
    }
    for (const Sink& sink : sinks_) {
      if (sink.isWrittenInPlace) continue;
      std::memcpy(sink.start + at * sink.width, values_[sink.index],
                  static_cast<std::size_t>(count * sink.width));
    }
  }

  const Binding& binding_;
  TensorData scratch_;
  /// Where each instruction's value is, for the current tile.
  std::vector<std::byte*> values_;
  std::vector<Call> calls_;
  std::vector<Source> sources_;
  std::vector<Sink> sinks_;
};

Interpreter::Interpreter(Program program)
    : program_(std::move(program)), steps_(program_.instructions.size()) {
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const Instruction& instruction = program_.instructions[index];
    if (arityOf(instruction.opcode) == 0) continue;
    const DType operand = program_.operandType(instruction);
    const Loop simd = operand == DType::Float32 ? simdLoop(instruction.opcode) : nullptr;
    steps_[index].loop = simd ? simd : scalarLoop(instruction.opcode, operand, instruction.type);
  }
  for (std::uint32_t result = 0; result < program_.stores.size(); ++result) {
    if (Step& step = steps_[program_.stores[result]]; step.loop) step.result = result;
  }
  assignRegisters();
}

void Interpreter::assignRegisters() {
  std::vector<std::size_t> lastUse(steps_.size());
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    for (const std::uint32_t argument : argumentsOf(program_.instructions[index]))
      lastUse[argument] = index;
  }
  // By type, so that a loop that works in place reads each element before it writes it.
  std::map<DType, std::vector<std::uint32_t>> free;
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const Instruction& instruction = program_.instructions[index];
    for (const std::uint32_t argument : argumentsOf(instruction)) {
      // Loads and constants are set up before the first step, so their registers are their own.
      const Step& source = steps_[argument];
      if (lastUse[argument] != index || !source.loop || source.result != kNone) continue;
      free[program_.instructions[argument].type].push_back(source.tileRegister);
      lastUse[argument] = 0;
    }
    Step& step = steps_[index];
    if (step.result != kNone) continue;
    if (std::vector<std::uint32_t>& idle = free[instruction.type]; step.loop && !idle.empty()) {
      step.tileRegister = idle.back();
      idle.pop_back();
    } else {
      step.tileRegister = static_cast<std::uint32_t>(registerOffsets_.size() - 1);
      registerOffsets_.push_back(registerOffsets_.back() + kTile * sizeOf(instruction.type));
    }
  }
}

void Interpreter::run(const Binding& binding, std::span<const std::byte* const> operands,
                      std::span<std::byte* const> results, const Context& context) const {
  const std::int64_t count = elementCount(binding.extents);
  if (count == 0) return;
  const std::int64_t grain = std::max<std::int64_t>(1, kWorthSharing / kTile / std::ssize(steps_));
  context.parallelFor((count + kTile - 1) / kTile, grain,
                      [&](std::int64_t begin, std::int64_t end) {
                        Worker(*this, binding, operands, results, context)
                            .run(begin * kTile, std::min(end * kTile, count));
                      });
}

}  // namespace nom::kernels
