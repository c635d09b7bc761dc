// What the handles of an array share, and the ways down the stack that all of this folder uses.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Kernel.h"
#include "nomnigraph/Runtime/Tracing.h"

namespace nom::eager {

std::uint64_t freshId();
/// The age, by `tick`, of the oldest handle that this thread has assigned to. A trace resets it.
std::uint64_t& oldestAssigned();

/// Elements that are a cell's own are never written: a change in place replaces `value`.
struct Cell {
  enum class Memory : std::uint8_t { Own, Wrapped, WrappedConst };

  const Shape& shape() const {
    return value.tensor ? value.tensor.shape() : value.device ? value.device->shape : plannedShape;
  }
  bool isWrapped() const { return memory != Memory::Own; }

  kernels::RunValue value;
  /// While there is no value.
  Shape plannedShape;
  DType dtype = DType::Unknown;
  Device device = Device::Cpu;
  Memory memory = Memory::Own;
  /// What traces know the value by. A change in place takes over the id of what it stores.
  std::uint64_t id = freshId();
  /// Of a snapshot: when it was taken.
  std::uint64_t frozenAt = 0;
  /// A compiled function that captures the array cannot see its variable being given another one.
  /// So `drops` counts the handles from before `watchedSince` that have let go of the cell.
  std::atomic<std::uint64_t> watchedSince = 0, drops = 0;
};

/// Reaches into the public classes, without any layer hearing of it.
struct Access {
  static Cell& cell(const Array& array) {
    if (!array.cell_) fail("this Array is null: it has not been given a value");
    return *array.cell_;
  }
  static const std::shared_ptr<Cell>& shared(const Array& array) { return array.cell_; }
  static Array handle(std::shared_ptr<Cell> cell);

  /// Null for a number.
  static const Array* array(const ArrayLike& operand) { return operand.array_; }
  /// Of a number: bool, int64, float32, or uint64 if it takes that.
  static DType kind(const ArrayLike& number) { return number.kind_; }
  static TensorData convert(const ArrayLike& number, DType dtype);

  static std::vector<kernels::RunValue> run(const Executable& executable,
                                            std::vector<kernels::RunValue> inputs,
                                            const kernels::Context& context) {
    return executable.runValues(std::move(inputs), context);
  }
};

inline Cell& cellOf(const Array& array) { return Access::cell(array); }

inline bool hasAxis(const Shape& shape, std::int64_t axis) {
  return axis >= -std::ssize(shape) && axis < std::ssize(shape);
}

// Array.cpp. No layer hears of these, but for `overwrite`.

/// `value` must be where `device` says.
Array arrayOf(kernels::RunValue value, Device device);
Array placeholder(DType dtype, Shape shape, Device device);
/// An array that keeps this one's present value, and its id.
Array snapshot(const Array& array);
/// Throws if there is no value yet.
const kernels::RunValue& valueOf(const Array& array);
/// The elements on the host. Those of wrapped memory are copied.
TensorData hostData(const Array& array);
/// Gives the cell this value, and leaves its id. Throws if it does not fit wrapped memory.
void store(Cell& cell, const Array& value);
/// A change in place. `result` has the type and the device of `target`.
void overwrite(const Array& target, const Array& result);
bool overlap(std::span<const std::byte> a, std::span<const std::byte> b);
/// "f32[2,3]", with " on cuda" where that is so.
std::string describe(const Array& array);

// Stack.cpp.

/// This thread's layers, the top one last.
const std::vector<Transformation*>& layers();
/// This thread's scopes, each followed by a dot.
const std::string& scopePrefix();
/// Sends the operation down the stack.
std::vector<Array> dispatch(const Operation& operation, std::span<const Array> operands);
void announce(Transformation::Event event, const Array& array);
void announceSize(const Array& array, std::optional<std::size_t> axis);
/// Reads a shape only to throw if it does not fit, so a trace with named sizes can go on.
Shape shapeToCheck(const Array& array);
/// Whether the reading that is being announced is such a one.
bool isOnlyChecking();
/// Another array with the same value, by way of the stack.
Array identity(const Array& array, std::optional<Device> device = {});

/// While it lives, this thread's stack is empty.
class WithoutLayers {
 public:
  WithoutLayers();
  WithoutLayers(const WithoutLayers&) = delete;
  WithoutLayers& operator=(const WithoutLayers&) = delete;
  ~WithoutLayers();

 private:
  std::vector<Transformation*> hidden_;
};

// Compute.cpp.

/// The bottom of the stack.
std::vector<Array> compute(const Operation& operation, std::span<const Array> operands);
/// Its short way, for one or two small operands of one type, and of one shape or rank 0. Null where
/// it does not apply.
Array computeSmall(const repr::OpDef& def, std::size_t arity, const Array& first,
                   const Array& last);
/// What the meta function makes of these operands, of which only the `known` ones' elements count.
std::vector<Type> inferResults(const Operation& operation, std::span<const Array> operands,
                               const std::vector<bool>& known);
Device deviceOf(const Operation& operation, std::span<const Array> operands);
/// A kernel's result as an array on `device` that shares nothing with wrapped `operands`.
Array adopt(kernels::RunValue result, Device device, std::span<const Array> operands);
kernels::ThreadPool& sharedThreads();
/// Whether the operand says how to work, like axes or a shape, rather than what to work on.
bool isSetting(const repr::OpDef& def, std::size_t operand);

// Addc.cpp.

/// Whether it is addcmul or addcdiv, which a graph holds as their bodies.
bool isAddc(const repr::OpDef& def);

}  // namespace nom::eager
