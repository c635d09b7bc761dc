// Takes the place of the back end in a build without the CUDA Toolkit.
#include "nomnigraph/Internal/Cuda.h"

namespace nom::kernels {

std::unique_ptr<CudaBackend> cudaBackend(std::int64_t /*narrowLimit*/) {
  throw Error(
      "this build has no CUDA support; install the CUDA Toolkit, and configure it again with "
      "-Dcuda=enabled");
}

}  // namespace nom::kernels
