// Matrix products by cuBLAS, on a device's stream. Safe for many threads.
//
// TF32 is off, and 16-bit floats are summed in float32 and rounded once, as on the CPU.
#pragma once

#include <memory>
#include <mutex>

#include "Device.h"
#include "Products.h"

struct cublasContext;

namespace nom::kernels::cuda {

class Blas {
 public:
  /// Throws if cuBLAS is missing or does not start. The device must outlive it.
  explicit Blas(const Device& device);
  ~Blas();

  static bool serves(const Device& device, DType type);
  /// Queues the products. Each of m, k and n must lie between 1 and 2^31 - 1.
  void multiply(const Products& products, DType type, Address a, Address b, Address c);

 private:
  struct Api;

  const Device& device_;
  std::unique_ptr<const Api> api_;
  std::mutex mutex_;
  cublasContext* handle_ = nullptr;
};

}  // namespace nom::kernels::cuda
