// One fused group on the CPU.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "Tiling.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Forks.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::kernels {

/// Many threads may run one at once.
class Group {
 public:
  /// Makes the kernel that the operands' types suggest. Other shapes may need others later.
  Group(repr::NodeRef op, Engine engine);

  /// As a `Backend::Step`.
  bool run(KernelCall& call) const;

 private:
  struct Variant {
    std::vector<bool> loadVaries;
    bool isNative = false, bypassesCache = false;

    auto operator<=>(const Variant&) const = default;
  };

  Tiling tile(const Binding& binding) const;
  const TileKernel& kernelFor(const Binding& binding, const Tiling& tiling) const;

  Program program_;
  Engine engine_;
  mutable ForkSafeMutex mutex_;
  mutable std::map<Variant, std::unique_ptr<TileKernel>> kernels_;
};

}  // namespace nom::kernels
