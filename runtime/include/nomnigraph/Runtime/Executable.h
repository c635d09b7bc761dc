// A module, lowered and fused, ready to run.
//
// Many threads may run one executable at once. It keeps the memory of a run for the next.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Transformations/Pipeline.h"

namespace nom {

namespace kernels {
struct Context;
struct DeviceTensor;
struct RunValue;
}  // namespace kernels
namespace eager {
struct Access;
}

struct CompileOptions {
  /// 0: one for each processor that the process may use.
  int threads = 0;
  /// Without it, each pointwise operator is a kernel of its own.
  bool fuse = true;
  /// Applied first. Their `op` statements give unknown operators a meaning.
  rules::RuleSet rules;
  /// With `Cuda`, the model runs on the first CUDA device, but for the operators that docs/cuda.md
  /// lists.
  Device device = Device::Cpu;
  /// Passes and steps to leave out.
  std::vector<std::string> skip;
  /// If it is set, it gets the pipeline and a copy of the model, and has to run the one on the
  /// other. That copy lives as long as the executable.
  transforms::Runner runner;
  /// Makes the random operators that have no seed of their own draw the same numbers in every run.
  std::optional<std::uint64_t> seed;
};

/// The passes that turn a module into what an executable runs. Throws for a name in `skip` that
/// nothing has.
transforms::Pipeline compilePipeline(const CompileOptions& options = {});

/// One step of a run, as `Executable::profile` measured it.
struct KernelTime {
  /// The operator, or those of a fused group: "Add Erf Mul".
  std::string name;
  /// The name and type of its first result.
  std::string result;
  bool isFused = false;
  double seconds = 0;
  /// Where it ran. Its time includes the copies that brought its operands there.
  Device device = Device::Cpu;
  /// Beside a device, the CPU does the arithmetic on sizes, for which nothing is copied.
  bool isOnSizes = false;
  /// What it read and wrote, each element once.
  std::int64_t bytes = 0;
  /// Its operator in `Executable::module`.
  repr::NodeRef op;
};

/// A tensor that stays on the device between runs. Copies of it share the elements.
class ResidentTensor {
 public:
  DType dtype() const;
  const Shape& shape() const;
  TensorData download() const;
  /// For other libraries: its address, which lasts as long as the pointer. That waits for all work
  /// on the device before it lets go.
  std::shared_ptr<void> lend() const;

 private:
  friend class Executable;
  explicit ResidentTensor(std::shared_ptr<const kernels::DeviceTensor> tensor)
      : tensor_(std::move(tensor)) {}

  std::shared_ptr<const kernels::DeviceTensor> tensor_;
};

using ResidentFeeds = std::map<std::string, std::variant<TensorData, ResidentTensor>, std::less<>>;

class Executable {
 public:
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;
  ~Executable();

  /// The outputs, in order. They may share memory with the feeds, and may outlive the executable.
  std::vector<TensorData> run(const Feeds& feeds) const;
  /// Like `run`, but feeds may be on the device, and the outputs stay there. They are complete on
  /// return, and any executable takes them. This and the next two throw for the CPU's executable.
  std::vector<ResidentTensor> runOnDevice(const ResidentFeeds& feeds) const;
  /// A dense tensor of another library, on the first device. `memory` points to it and keeps it
  /// alive. The work that makes it must be done, or be one that `cudaStream` waits for.
  ResidentTensor borrow(DType dtype, Shape shape, std::shared_ptr<void> memory) const;
  std::uintptr_t cudaStream() const;

  /// Runs once, and returns the time of each kernel, in their order.
  std::vector<KernelTime> profile(const Feeds& feeds) const;

  /// What runs: primitives and fusion groups. For looking at and drawing.
  const repr::NNModule& module() const;
  /// For a device: the name of each operator that is left to the CPU whatever the feeds, in order.
  std::vector<std::string> leftToCpu() const;
  /// Such as "2 threads, native avx2, interpreter in AVX2".
  std::string describeMachine() const;

 private:
  friend Executable compile(const repr::NNModule& module, const CompileOptions& options);
  struct Parts;
  explicit Executable(std::unique_ptr<Parts> parts);

  friend eager::Access;
  /// By position and unchecked. Values may be on the device, where all work is done on return.
  std::vector<kernels::RunValue> runValues(std::vector<kernels::RunValue> inputs,
                                           const kernels::Context& context) const;

  std::unique_ptr<Parts> parts_;
};

/// Leaves `module` as it is. Throws, naming them, if it has operators or types that cannot be run,
/// and says why if the device cannot be used.
Executable compile(const repr::NNModule& module, const CompileOptions& options = {});

/// The self-contained CUDA C++ of each fused group, in order. It uses no `runner`. Needs no GPU and
/// no CUDA Toolkit.
std::vector<std::string> cudaSources(const repr::NNModule& module,
                                     const CompileOptions& options = {});

}  // namespace nom
