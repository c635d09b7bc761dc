// What the kernels of an operator are given: a KernelCall on the CPU, and a CudaCall on a GPU.
//
// The operator's meta function has accepted the operands before a kernel runs, and it gives each
// result its type and shape. Tensors are dense and row-major. A kernel may run on several threads
// at once, and refuses what it cannot compute by throwing an Error.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "nomnigraph/Representations/Operators.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom {
namespace kernels {
struct Context;
struct RunValue;
}  // namespace kernels

class KernelCall {
 public:
  /// False for an optional operand that is left out.
  bool has(std::size_t index) const;
  /// These two throw if the operand is something else.
  const TensorData& input(std::size_t index) const;
  const std::vector<TensorData>& sequence(std::size_t index) const;

  /// Asks the operator's meta function, which also refuses operands that cannot be right.
  Type resultType(std::size_t index = 0);
  Shape resultShape(std::size_t index = 0);
  /// A kernel allocates each of its results, and then sets all their elements.
  TensorData& allocateResult(std::size_t index = 0);
  std::size_t resultCount() const { return results.size(); }

  /// Shares [0, count) among the run's threads, in pieces of at least `grain`.
  void parallelFor(std::int64_t count, std::int64_t grain,
                   FunctionRef<void(std::int64_t begin, std::int64_t end)> body) const;

  /// The node, with its attributes.
  const repr::NeuralNetOperator& op;

  // The rest is for the library's own kernels.

  KernelCall(const repr::NeuralNetOperator& calledOp,
             std::span<kernels::RunValue* const> inputValues,
             std::span<kernels::RunValue> resultValues, const kernels::Context& runContext)
      : op(calledOp), inputs(inputValues), results(resultValues), context(runContext) {}

  std::span<kernels::RunValue* const> inputs;
  std::span<kernels::RunValue> results;
  const kernels::Context& context;
  /// For a profile: a kernel that reads only a part of its operands says how much.
  std::optional<std::int64_t> bytesRead;
  /// Whether no later step reads the sequence that is its first operand.
  bool usesUpSequence = false;
  /// Its number in the schedule.
  std::size_t step = 0;
  /// A device's back end says where the step ran, and if it was only arithmetic on sizes.
  bool isOnDevice = false, isOnSizes = false;

 private:
  std::vector<Type> types_;
  std::vector<repr::Operand> operands_;
};

/// A tensor in a GPU's memory. A kernel gets `address` for a parameter that is a pointer.
struct CudaTensor {
  std::uint64_t address = 0;
  DType dtype = DType::Unknown;
  Shape shape;

  std::int64_t size() const { return elementCount(shape); }
};

struct CudaLaunch {
  /// CUDA C++ that includes nothing. Each text is compiled once, when it is first launched.
  std::string source;
  /// An `extern "C" __global__` function of that text.
  std::string entry;
  unsigned blocks = 1, threadsPerBlock = 256;
};

class CudaCall {
 public:
  virtual ~CudaCall() = default;

  /// The node, with its attributes.
  const repr::NeuralNetOperator& op;

  virtual bool has(std::size_t index) const = 0;
  /// Copies the operand to the device unless it is there.
  virtual CudaTensor input(std::size_t index) = 0;
  virtual CudaTensor allocateResult(std::size_t index) = 0;
  virtual std::size_t resultCount() const = 0;

  /// How many blocks of 256 threads suit a kernel whose threads stride over so many elements.
  virtual unsigned blocksFor(std::int64_t elements) const = 0;
  /// Queues a kernel; one of no blocks does nothing. Each argument must have the very type of its
  /// parameter, or be a CudaTensor's address where that is a pointer.
  template <typename... Arguments>
    requires(std::is_trivially_copyable_v<Arguments> && ...)
  void launch(const CudaLaunch& kernel, Arguments... arguments) {
    std::array<void*, sizeof...(Arguments)> addresses{&arguments...};
    queue(kernel, addresses.data());
  }

 protected:
  explicit CudaCall(const repr::NeuralNetOperator& calledOp) : op(calledOp) {}
  virtual void queue(const CudaLaunch& kernel, void** arguments) = 0;
};

}  // namespace nom
