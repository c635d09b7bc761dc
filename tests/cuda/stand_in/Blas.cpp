// The calls of cuBLAS, as its manual defines them: by columns.
#include <cublas_v2.h>

#include "Machine.h"

struct cublasContext {
  CUstream stream = nullptr;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

namespace {

using namespace stand_in;

template <typename Work>
cublasStatus_t serve(const char* call, const Work& work) {
  const std::scoped_lock lock(machine().mutex);
  if (contextDepth() == 0 || isToFail(call)) return CUBLAS_STATUS_EXECUTION_FAILED;
  return work() ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

struct Matrices {
  const void* start;
  cudaDataType type;
  long long rows, columns, leading, stride;

  template <typename T>
  bool areOnDevice(int count) const {
    const long long elements = (count - 1) * stride + (columns - 1) * leading + rows;
    return rows > 0 && columns > 0 && leading >= rows && stride >= 0 &&
           machine().holds(reinterpret_cast<CUdeviceptr>(start),
                           static_cast<std::size_t>(elements) * sizeof(T));
  }
  template <typename T>
  T& at(int matrix, long long row, long long column) const {
    return static_cast<T*>(const_cast<void*>(start))[matrix * stride + column * leading + row];
  }
};

struct Product {
  Matrices a, b, c;
  int count;
  const void *alpha, *beta;

  template <typename T, typename Sum>
  bool queue(CUstream stream) const {
    if (!a.areOnDevice<T>(count) || !b.areOnDevice<T>(count) || !c.areOnDevice<T>(count))
      return false;
    if (*static_cast<const Sum*>(alpha) != 1 || *static_cast<const Sum*>(beta) != 0) return false;
    stream->queue.emplace_back([*this] {
      for (int matrix = 0; matrix < count; ++matrix) {
        for (long long index = 0; index < c.rows * c.columns; ++index) {
          const long long row = index % c.rows, column = index / c.rows;
          Sum sum = 0;
          for (long long k = 0; k < a.columns; ++k)
            sum += Sum(a.at<T>(matrix, row, k)) * Sum(b.at<T>(matrix, k, column));
          c.at<T>(matrix, row, column) = T(sum);
        }
      }
    });
    return true;
  }
};

/// Refuses all that would cost precision: TF32, and sums in 16 bits.
bool multiply(const cublasContext& handle, const Product& product, cublasComputeType_t compute) {
  const cudaDataType type = product.c.type;
  if (!handle.stream || handle.mode != CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION ||
      compute != (type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
      product.a.type != type || product.b.type != type) {
    return false;
  }
  ++machine().counts.products;
  switch (type) {
    case CUDA_R_16F: return product.queue<__half, float>(handle.stream);
    case CUDA_R_16BF: return product.queue<__nv_bfloat16, float>(handle.stream);
    case CUDA_R_32F: return product.queue<float, float>(handle.stream);
    case CUDA_R_64F: return product.queue<double, double>(handle.stream);
    default: return false;
  }
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "the stand-in refused"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return serve(__func__, [&] {
    *handle = new cublasContext;
    ++machine().counts.held;
    return true;
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return serve(__func__, [&] {
    delete handle;
    --machine().counts.held;
    return true;
  });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return serve(__func__, [&] {
    handle->stream = stream;
    return true;
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return serve(__func__, [&] {
    handle->mode = mode;
    return true;
  });
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t opA, cublasOperation_t opB,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType typeA, int lda, const void* b, cudaDataType typeB, int ldb,
                            const void* beta, void* c, cudaDataType typeC, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const Product product{
      {a, typeA, m, k, lda, 0}, {b, typeB, k, n, ldb, 0}, {c, typeC, m, n, ldc, 0}, 1, alpha, beta};
  return serve(__func__, [&] {
    return opA == CUBLAS_OP_N && opB == CUBLAS_OP_N && multiply(*handle, product, compute);
  });
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t opA,
                                          cublasOperation_t opB, int m, int n, int k,
                                          const void* alpha, const void* a, cudaDataType typeA,
                                          int lda, long long strideA, const void* b,
                                          cudaDataType typeB, int ldb, long long strideB,
                                          const void* beta, void* c, cudaDataType typeC, int ldc,
                                          long long strideC, int count, cublasComputeType_t compute,
                                          cublasGemmAlgo_t /*algorithm*/) {
  const Product product{{a, typeA, m, k, lda, strideA},
                        {b, typeB, k, n, ldb, strideB},
                        {c, typeC, m, n, ldc, strideC},
                        count,
                        alpha,
                        beta};
  return serve(__func__, [&] {
    return opA == CUBLAS_OP_N && opB == CUBLAS_OP_N && multiply(*handle, product, compute);
  });
}
