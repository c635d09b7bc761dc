#include "Device.h"

#include <cuda.h>

#include <algorithm>
#include <new>

#include "Library.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

#define NOM_CALL(name, ...) api_->check(api_->name(__VA_ARGS__), #name)

namespace nom::kernels::cuda {
namespace {

/// cuda.h says of each of these that the process has to be started again.
bool endsTheContext(CUresult status) {
  constexpr std::array kFatal{CUDA_ERROR_ILLEGAL_ADDRESS,
                              CUDA_ERROR_LAUNCH_TIMEOUT,
                              CUDA_ERROR_ASSERT,
                              CUDA_ERROR_HARDWARE_STACK_ERROR,
                              CUDA_ERROR_ILLEGAL_INSTRUCTION,
                              CUDA_ERROR_MISALIGNED_ADDRESS,
                              CUDA_ERROR_INVALID_ADDRESS_SPACE,
                              CUDA_ERROR_INVALID_PC,
                              CUDA_ERROR_LAUNCH_FAILED};
  return std::ranges::count(kFatal, status) > 0;
}

/// Asked before any other symbol is looked for, since an old driver lacks some.
int usableVersion(const Library& library) {
  const NOM_CUDA_FUNCTION(cuDriverGetVersion);
  int version = 0;
  const CUresult status = cuDriverGetVersion(&version);
  if (status == CUDA_ERROR_STUB_LIBRARY)
    fail("the NVIDIA driver was not found: {} is the toolkit's stub", library.file());
  if (status != CUDA_SUCCESS)
    fail("cuDriverGetVersion failed with error {}", static_cast<int>(status));
  if (version < kOldestCuda * 1000) {
    fail("the NVIDIA driver is too old: it supports CUDA {}, and {}.0 is needed; update it",
         versionText(version), kOldestCuda);
  }
  return version;
}

}  // namespace

struct Device::Api {
  Library library{"the NVIDIA driver", "NOM_CUDA_DRIVER", {"libcuda.so.1"}};
  int version = usableVersion(library);
  NOM_CUDA_FUNCTION(cuInit);
  NOM_CUDA_FUNCTION(cuGetErrorName);
  NOM_CUDA_FUNCTION(cuGetErrorString);
  NOM_CUDA_FUNCTION(cuDeviceGetCount);
  NOM_CUDA_FUNCTION(cuDeviceGet);
  NOM_CUDA_FUNCTION(cuDeviceGetName);
  NOM_CUDA_FUNCTION(cuDeviceGetAttribute);
  NOM_CUDA_FUNCTION(cuDevicePrimaryCtxRetain);
  NOM_CUDA_FUNCTION(cuDevicePrimaryCtxRelease);
  NOM_CUDA_FUNCTION(cuCtxPushCurrent);
  NOM_CUDA_FUNCTION(cuCtxPopCurrent);
  NOM_CUDA_FUNCTION(cuCtxSynchronize);
  NOM_CUDA_FUNCTION(cuStreamCreate);
  NOM_CUDA_FUNCTION(cuStreamSynchronize);
  NOM_CUDA_FUNCTION(cuStreamDestroy);
  NOM_CUDA_FUNCTION(cuMemAlloc);
  NOM_CUDA_FUNCTION(cuMemFree);
  NOM_CUDA_FUNCTION(cuMemGetInfo);
  NOM_CUDA_FUNCTION(cuMemcpyHtoDAsync);
  NOM_CUDA_FUNCTION(cuMemcpyDtoHAsync);
  NOM_CUDA_FUNCTION(cuMemsetD8Async);
  NOM_CUDA_FUNCTION(cuModuleLoadData);
  NOM_CUDA_FUNCTION(cuModuleGetFunction);
  NOM_CUDA_FUNCTION(cuModuleUnload);
  NOM_CUDA_FUNCTION(cuLaunchKernel);

  void check(CUresult status, const char* call) const {
    if (status == CUDA_SUCCESS) return;
    if (status == CUDA_ERROR_OUT_OF_MEMORY) fail("the CUDA device is out of memory, in {}", call);
    const char *name = nullptr, *text = nullptr;
    if (cuGetErrorName(status, &name) != CUDA_SUCCESS ||
        cuGetErrorString(status, &text) != CUDA_SUCCESS) {
      fail("{} failed with error {}", call, static_cast<int>(status));
    }
    fail("{} failed: {} ({}){}", call, text, name,
         endsTheContext(status) ? ". CUDA cannot be used again in this process. The kernel at "
                                  "fault may be an earlier one; "
                                  "with CUDA_LAUNCH_BLOCKING=1 this message names its operator"
                                : "");
  }
};

std::string versionText(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Device::Scope::Scope(const Device& device) : device_(device) {
  device.api_->check(device.api_->cuCtxPushCurrent(device.context_), "cuCtxPushCurrent");
}

// What makes this fail also fails the next call, which can say so.
Device::Scope::~Scope() {
  CUcontext popped = nullptr;
  device_.api_->cuCtxPopCurrent(&popped);
}

Device::Device() : api_(std::make_unique<Api>()), driverVersion_(api_->version) {
  try {
    start();
  } catch (...) {
    close();
    throw;
  }
}

Device::~Device() { close(); }

void Device::start() {
  int count = 0;
  if (const CUresult status = api_->cuInit(0); status != CUDA_ERROR_NO_DEVICE) {
    api_->check(status, "cuInit");
    NOM_CALL(cuDeviceGetCount, &count);
  }
  if (count == 0) {
    fail(
        "there is no CUDA device: the driver sees none; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  NOM_CALL(cuDeviceGet, &handle_, 0);
  std::array<char, 256> name{};
  NOM_CALL(cuDeviceGetName, name.data(), static_cast<int>(name.size() - 1), handle_);
  name_ = name.data();

  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    NOM_CALL(cuDeviceGetAttribute, &value, which, handle_);
    return value;
  };
  architecture_ = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  // So many waves of blocks that a last, partial one does not matter.
  constexpr int kBlocksPerProcessor = 256;
  mostBlocks_ = static_cast<unsigned>(
      std::min(kBlocksPerProcessor * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
               attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)));

  CUcontext context = nullptr;
  NOM_CALL(cuDevicePrimaryCtxRetain, &context, handle_);
  context_ = context;
  const Scope scope(*this);
  CUstream stream = nullptr;
  NOM_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  stream_ = stream;
}

// Nobody is left to hear of a failure, so each step is tried whatever became of the one before.
void Device::close() noexcept {
  if (!context_) return;
  if (stream_ && api_->cuCtxPushCurrent(context_) == CUDA_SUCCESS) {
    api_->cuStreamSynchronize(stream_);
    for (CUmodule module : modules_) api_->cuModuleUnload(module);
    api_->cuStreamDestroy(stream_);
    CUcontext popped = nullptr;
    api_->cuCtxPopCurrent(&popped);
  }
  api_->cuDevicePrimaryCtxRelease(handle_);
}

Address Device::allocate(std::size_t bytes) const {
  const Scope scope(*this);
  CUdeviceptr memory = 0;
  const CUresult status = api_->cuMemAlloc(&memory, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw std::bad_alloc();
  api_->check(status, "cuMemAlloc");
  return memory;
}

// A failure of queued work stays with the context, so the next wait reports it.
void Device::release(Address memory) const noexcept {
  if (api_->cuCtxPushCurrent(context_) != CUDA_SUCCESS) return;
  api_->cuStreamSynchronize(stream_);
  api_->cuMemFree(memory);
  CUcontext popped = nullptr;
  api_->cuCtxPopCurrent(&popped);
}

std::string Device::describeMemory() const {
  const Scope scope(*this);
  std::size_t free = 0, total = 0;
  NOM_CALL(cuMemGetInfo, &free, &total);
  return fmt::format("{} of {} free", byteCount(free), byteCount(total));
}

CUmodule Device::loadModule(const std::string& cubin) {
  CUmodule module = nullptr;
  NOM_CALL(cuModuleLoadData, &module, cubin.data());
  const std::scoped_lock lock(mutex_);
  return modules_.emplace_back(module);
}

CUfunction Device::load(const std::string& cubin, const char* entry) {
  const Scope scope(*this);
  CUfunction function = nullptr;
  NOM_CALL(cuModuleGetFunction, &function, loadModule(cubin), entry);
  return function;
}

Device::Functions Device::load(const std::string& cubin, Entries entries) {
  const Scope scope(*this);
  CUmodule module = loadModule(cubin);
  Functions functions{};
  for (std::size_t entry = 0; entry < entries.size(); ++entry)
    NOM_CALL(cuModuleGetFunction, &functions[entry], module, entries[entry].name);
  return functions;
}

void Device::launch(const Functions& functions, Launch& launch) const {
  void* parameter = launch.arguments.data();
  this->launch(functions[launch.entry], launch.blocks, kBlockThreads, &parameter);
}

void Device::launch(CUfunction function, unsigned blocks, unsigned threads,
                    void** arguments) const {
  const Scope scope(*this);
  NOM_CALL(cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0, stream_, arguments, nullptr);
}

void Device::upload(Address to, std::span<const std::byte> from) const {
  if (from.empty()) return;
  const Scope scope(*this);
  NOM_CALL(cuMemcpyHtoDAsync, to, from.data(), from.size(), stream_);
}

void Device::zero(Address to, std::size_t bytes) const {
  if (bytes == 0) return;
  const Scope scope(*this);
  NOM_CALL(cuMemsetD8Async, to, 0, bytes, stream_);
}

void Device::download(std::span<std::byte> to, Address from) const {
  if (to.empty()) return;
  const Scope scope(*this);
  NOM_CALL(cuMemcpyDtoHAsync, to.data(), from, to.size(), stream_);
  NOM_CALL(cuStreamSynchronize, stream_);
}

void Device::waitForAll() const noexcept {
  if (api_->cuCtxPushCurrent(context_) != CUDA_SUCCESS) return;
  api_->cuCtxSynchronize();
  CUcontext popped = nullptr;
  api_->cuCtxPopCurrent(&popped);
}

void Device::wait() const {
  const Scope scope(*this);
  NOM_CALL(cuStreamSynchronize, stream_);
}

}  // namespace nom::kernels::cuda
