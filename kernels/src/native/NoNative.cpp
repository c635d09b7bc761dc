// For processors other than x86-64.
#include "Native.h"

namespace nom::kernels::native {

bool isAvailable(Engine /*engine*/) { return false; }

bool canCompile(const Program& /*program*/, Engine /*engine*/) { return false; }

std::unique_ptr<TileKernel> compile(const Program& /*program*/,
                                    const std::vector<bool>& /*loadVaries*/, Engine /*engine*/,
                                    bool /*bypassesCache*/) {
  return nullptr;
}

}  // namespace nom::kernels::native
