// The CUDA back end: each fused group is one generated kernel, matrix products go to cuBLAS, and
// most other operators have a kernel of their own. The rest are left to the CPU's back end.
//
// All work of one back end goes to one stream, in order, so many threads may share it and its pool.
// Nothing of CUDA is linked: the driver, NVRTC and cuBLAS are opened when they are first needed.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "nomnigraph/Internal/Schedule.h"

namespace nom::kernels {

class CudaBackend : public Backend {
 public:
  /// Whether the device can run this operator, at least for usual operands.
  virtual bool hasStep(repr::NodeRef op) const = 0;
  /// Has the CPU run it all the same. This comes before a schedule is planned.
  virtual void keepOnCpu(repr::NodeRef op) = 0;
  /// The operators that the CPU runs whatever the feeds, but for arithmetic on sizes.
  virtual const std::vector<repr::NodeRef>& leftToCpu() const = 0;

  /// Gives a value that is on the host a copy on the device, which is complete on return.
  virtual void upload(RunValue& value) = 0;
  virtual std::shared_ptr<const DeviceMemory> memory() const = 0;
  /// Its CUstream.
  virtual std::uintptr_t stream() const = 0;
  /// Such as "NVIDIA H100 (sm_90), driver for CUDA 13.0, NVRTC 13.0".
  virtual std::string describe() const = 0;
};

/// Kernels use 32-bit indices where none exceeds `narrowLimit`, which can only be lowered.
/// Throws, saying which, if there is no driver, no device or no NVRTC, or they do not fit together.
std::unique_ptr<CudaBackend> cudaBackend(std::int64_t narrowLimit = INT32_MAX);

/// The self-contained CUDA C++ of a prim::FusionGroup. Needs neither a GPU nor the toolkit.
std::string cudaSource(repr::NodeRef group);

}  // namespace nom::kernels
