// The stack of transformations that operations on arrays go down, and the layer that traces them.
//
// Each thread has its own stack, at whose bottom operations are computed.
//
//   nom::Tracer tracer;
//   tracer.start();
//   const nom::Array x = tracer.input("x", nom::array<float>({1, 2}));
//   const nom::Array y = relu(x - 1.5);
//   tracer.stop();
//   const nom::repr::NNModule module = tracer.module({{"y", y}});
//   std::cout << module.opsInOrder().size() << " operators";  // 2 operators
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "nomnigraph/Runtime/Array.h"

namespace nom {

namespace eager {
class Tape;
}

/// An operator as it is applied: after promotion, and with its numbers as arrays of rank 0.
struct Operation {
  const repr::OpDef& def;
  const repr::Attributes& attributes;
  std::size_t resultCount = 1;
  /// Where the results go, if not where the operands are.
  std::optional<Device> device;
};

/// A layer of the stack. While one of its hooks runs, only the layers below it are on the stack.
class Transformation {
 public:
  enum class Event : std::uint8_t { Created, ShapeRead, ValueRead, ChangedInPlace };

  Transformation() = default;
  Transformation(const Transformation&) = delete;
  Transformation& operator=(const Transformation&) = delete;
  /// Takes a started layer off the stack, so it must die on the thread that started it.
  virtual ~Transformation();

  /// Puts it on top of this thread's stack. Throws if it is on a stack already.
  void start();
  /// Throws unless it is on top.
  void stop();
  bool isStarted() const { return isStarted_; }

  /// By default, passes the operation down.
  virtual std::vector<Array> apply(const Operation& operation, std::span<const Array> operands);
  /// Every layer hears of every event.
  virtual void notice(Event /*event*/, const Array& /*array*/) {}
  /// The program has read only the size of one axis or, without an axis, only the rank.
  virtual void noticeSize(const Array& array, std::optional<std::size_t> /*axis*/) {
    notice(Event::ShapeRead, array);
  }

 private:
  bool isStarted_ = false;
};

/// While it lives, its name and a dot go before the names that this thread's traces give.
class Scope {
 public:
  explicit Scope(const std::string& name);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  std::size_t outerLength_;
};

/// An array with the same value, of whose making no layer hears. So no gradient flows through it,
/// and a trace that uses it takes it for one from outside. This is a reading of `array`'s value.
Array untraced(const Array& array);

struct TraceOptions {
  /// An array from outside that is no `input` becomes a Constant, and not an External.
  bool captureAsConstant = false;
  /// Takes the trace for right on all inputs, whatever the program read while it ran.
  bool ignoreReadings = false;
};

struct TracedValue {
  /// An External is fed to each run, a Constant is baked in, and an Internal is computed.
  enum class Kind : std::uint8_t { External, Constant, Internal };

  Kind kind = Kind::Internal;
  /// Empty unless one was given.
  std::string name;
  DType dtype = DType::Unknown;
  Shape shape;
  Device device = Device::Cpu;
  bool isShapeRead = false, isValueRead = false;
};

/// Names for the sizes of some axes, as in `{{0, "batch"}}`.
using SizeNames = std::map<std::int64_t, std::string>;

using NamedArrays = std::vector<std::pair<std::string, Array>>;

/// Records each operation and passes it down, so the program runs while it is traced. Numbers, and
/// arrays that are made meanwhile, are Constants. Wrapped memory that has changed between two uses
/// is two values.
class Tracer : public Transformation {
 public:
  explicit Tracer(TraceOptions options = {});
  ~Tracer() override;

  /// A new array with this value, which is an input of the graph. Throws unless the tracer is
  /// started, and if the name is taken. The graph takes any size for an axis in `sizes`.
  Array input(const std::string& name, const Array& value, const SizeNames& sizes = {});
  /// Names the value in the graph.
  void name(const Array& array, const std::string& name);
  /// In the order in which they were met.
  std::vector<TracedValue> values() const;

  /// The graph that computes these outputs. Sizes without a name are as traced; an External that
  /// is no `input` has its traced value as a default. Throws if the program read something that
  /// other inputs would change, and then went on to an operation that the outputs need. It also
  /// throws if an operation works for only one value of a named size.
  repr::NNModule module(const NamedArrays& outputs) const;

  std::vector<Array> apply(const Operation& operation, std::span<const Array> operands) override;
  void notice(Event event, const Array& array) override;
  void noticeSize(const Array& array, std::optional<std::size_t> axis) override;

 protected:
  explicit Tracer(std::unique_ptr<eager::Tape> tape);
  eager::Tape& tape() const { return *tape_; }

 private:
  std::unique_ptr<eager::Tape> tape_;
};

}  // namespace nom
