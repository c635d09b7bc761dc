#include "Blas.h"

#include <cublas_v2.h>

#include <algorithm>
#include <bit>

#include "Library.h"
#include "nomnigraph/Internal/Fail.h"

#define NOM_CALL(name, ...) api_->check(api_->name(__VA_ARGS__), #name)

namespace nom::kernels::cuda {
namespace {

// The header overloads these two for C++. The casts pick, and check, those of the library.
using Gemm =
    decltype(static_cast<cublasStatus_t (*)(
                 cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                 const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                 cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t)>(&cublasGemmEx));
using BatchedGemm =
    decltype(static_cast<cublasStatus_t (*)(
                 cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                 const void*, cudaDataType, int, long long, const void*, cudaDataType, int,
                 long long, const void*, void*, cudaDataType, int, long long, int,
                 cublasComputeType_t, cublasGemmAlgo_t)>(&cublasGemmStridedBatchedEx));

cudaDataType dataTypeOf(DType type) {
  switch (type) {
    case DType::Float16: return CUDA_R_16F;
    case DType::BFloat16: return CUDA_R_16BF;
    case DType::Float32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

}  // namespace

struct Blas::Api {
  explicit Api(int driverMajor)
      : library("cuBLAS, of the CUDA Toolkit,", "NOM_CUBLAS",
                Library::toolkitFiles("cublas", driverMajor)) {}

  Library library;
  NOM_CUDA_FUNCTION(cublasGetStatusString);
  NOM_CUDA_FUNCTION(cublasCreate);
  NOM_CUDA_FUNCTION(cublasDestroy);
  NOM_CUDA_FUNCTION(cublasSetStream);
  NOM_CUDA_FUNCTION(cublasSetMathMode);
  Gemm cublasGemmEx = library.find<Gemm>("cublasGemmEx");
  BatchedGemm cublasGemmStridedBatchedEx = library.find<BatchedGemm>("cublasGemmStridedBatchedEx");

  void check(cublasStatus_t status, const char* call) const {
    if (status == CUBLAS_STATUS_ALLOC_FAILED) fail("the CUDA device is out of memory, in {}", call);
    if (status != CUBLAS_STATUS_SUCCESS) fail("{} failed: {}", call, cublasGetStatusString(status));
  }
};

Blas::Blas(const Device& device)
    : device_(device), api_(std::make_unique<Api>(device.driverVersion() / 1000)) {
  const Device::Scope scope(device_);
  NOM_CALL(cublasCreate, &handle_);
  try {
    NOM_CALL(cublasSetStream, handle_, device_.stream());
    // Added to the default mode, which is 0 and has TF32 off.
    NOM_CALL(cublasSetMathMode, handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  } catch (const Error&) {
    api_->cublasDestroy(handle_);
    throw;
  }
}

Blas::~Blas() {
  try {
    const Device::Scope scope(device_);
    api_->cublasDestroy(handle_);
  } catch (const Error&) {
    return;  // the context is gone, and the handle with it
  }
}

bool Blas::serves(const Device& device, DType type) {
  return isFloating(type) && (type != DType::BFloat16 || device.architecture() >= 80);
}

void Blas::multiply(const Products& products, DType type, Address a, Address b, Address c) {
  static constexpr std::array kFloats{0.0F, 1.0F};
  static constexpr std::array kDoubles{0.0, 1.0};
  const bool isDouble = type == DType::Float64;
  const void* zero = isDouble ? static_cast<const void*>(&kDoubles[0]) : &kFloats[0];
  const void* one = isDouble ? static_cast<const void*>(&kDoubles[1]) : &kFloats[1];
  const cublasComputeType_t compute = isDouble ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  const cudaDataType data = dataTypeOf(type);
  const auto m = static_cast<int>(products.m), k = static_cast<int>(products.k),
             n = static_cast<int>(products.n);
  const auto at = [&](Address start, std::int64_t offset) {
    return std::bit_cast<void*>(start + static_cast<Address>(offset) * sizeOf(type));
  };

  // One call covers the innermost batch axis, along which the strides are even.
  constexpr std::int64_t kLargestBatch = 65535;
  const std::int64_t inner = std::min(products.count, products.batch[products.batch.size() - 2]);
  const std::scoped_lock lock(mutex_);
  const Device::Scope scope(device_);
  for (std::int64_t first = 0, count = 0; first < products.count; first += count) {
    count = std::min(inner - first % inner, kLargestBatch);
    // cuBLAS goes by columns, where the same bytes say that C' = B' A'.
    const void *left = at(b, products.offsetOfB(first)), *right = at(a, products.offsetOfA(first));
    void* result = at(c, first * products.m * products.n);
    if (count == 1) {
      NOM_CALL(cublasGemmEx, handle_, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, one, left, data, n, right,
               data, k, zero, result, data, n, compute, CUBLAS_GEMM_DEFAULT);
    } else {
      NOM_CALL(cublasGemmStridedBatchedEx, handle_, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, one, left,
               data, n, products.stridesOfB.back(), right, data, k, products.stridesOfA.back(),
               zero, result, data, n, products.m * products.n, static_cast<int>(count), compute,
               CUBLAS_GEMM_DEFAULT);
    }
  }
}

}  // namespace nom::kernels::cuda
