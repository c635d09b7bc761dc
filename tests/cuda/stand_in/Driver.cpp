// The calls of the driver API. cuda.h gives each its versioned name, and checks its type.
#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "HostKernel.h"
#include "Machine.h"

struct CUctx_st {};
struct CUmod_st {
  stand_in::Functions* functions;
};

namespace {

using namespace stand_in;

constexpr int kMostBlocks = 5;
CUctx_st primaryContext;
bool isInitialised = false;
int retained = 0;
std::vector<CUstream> streams;

template <typename Work>
CUresult serve(const char* call, const Work& work) {
  const std::scoped_lock lock(machine().mutex);
  if (isToFail(call)) return static_cast<CUresult>(setting("STAND_IN_ERROR", CUDA_ERROR_UNKNOWN));
  if (!isInitialised) return CUDA_ERROR_NOT_INITIALIZED;
  return work(machine()) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

template <typename Work>
CUresult serveInContext(const char* call, const Work& work) {
  return contextDepth() > 0 ? serve(call, work) : CUDA_ERROR_INVALID_CONTEXT;
}

int architecture() { return static_cast<int>(setting("STAND_IN_ARCHITECTURE", 90)); }

/// For the calls that cannot go wrong: takes their effects, and says that all is well.
bool done(auto&&... /*effects*/) { return true; }

}  // namespace

CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(setting("STAND_IN_VERSION", CUDA_VERSION));
  return isToFail(__func__) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  const std::scoped_lock lock(machine().mutex);
  if (flags != 0 || isToFail(__func__)) return CUDA_ERROR_UNKNOWN;
  if (setting("STAND_IN_DEVICES", 1) == 0) return CUDA_ERROR_NO_DEVICE;
  isInitialised = true;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
    case CUDA_ERROR_INVALID_VALUE: *name = "CUDA_ERROR_INVALID_VALUE"; break;
    case CUDA_ERROR_INVALID_CONTEXT: *name = "CUDA_ERROR_INVALID_CONTEXT"; break;
    case CUDA_ERROR_INVALID_IMAGE: *name = "CUDA_ERROR_INVALID_IMAGE"; break;
    case CUDA_ERROR_ILLEGAL_ADDRESS: *name = "CUDA_ERROR_ILLEGAL_ADDRESS"; break;
    case CUDA_ERROR_UNKNOWN: *name = "CUDA_ERROR_UNKNOWN"; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "the stand-in refused";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return serve(__func__, [&](Machine&) { return done(*count = 1); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return serve(__func__, [&](Machine&) { return ordinal == 0 && done(*device = 0); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  return serve(__func__, [&](Machine&) {
    return std::snprintf(name, static_cast<std::size_t>(length), "a stand-in for a GPU") > 0;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  return serve(__func__, [&](Machine&) {
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return done(*value = architecture() / 10);
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return done(*value = architecture() % 10);
      case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return done(*value = 1);
      case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return done(*value = kMostBlocks);
      default: return false;
    }
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return serve(__func__, [&](Machine& m) {
    return done(*context = &primaryContext, ++retained, ++m.counts.held);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  return serve(__func__, [&](Machine& m) {
    if (retained == 0) return false;
    return done(--retained, --m.counts.held);
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return serve(__func__, [&](Machine&) {
    return context == &primaryContext && retained > 0 && done(++contextDepth());
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return serveInContext(
      __func__, [&](Machine&) { return done(*context = &primaryContext, --contextDepth()); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return serveInContext(__func__, [&](Machine& m) {
    return done(*stream = streams.emplace_back(new CUstream_st), ++m.counts.held);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  bool isIntact = true;
  const CUresult status = serveInContext(
      __func__, [&](Machine& m) { return stream && done(isIntact = m.drain(*stream)); });
  // Unlike a GPU's, this failure does not last, so it must not be lost in a destructor.
  if (!isIntact) {
    std::fputs("stand-in: a kernel wrote to a guard zone\n", stderr);
    std::abort();
  }
  return status;
}

CUresult cuCtxSynchronize() {
  return serveInContext(__func__, [&](Machine& m) {
    return std::ranges::all_of(streams, [&](CUstream stream) { return m.drain(*stream); });
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return serveInContext(__func__, [&](Machine& m) {
    std::erase(streams, stream);
    delete stream;
    return done(--m.counts.held);
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  const CUresult status = serveInContext(__func__, [&](Machine& m) {
    if (bytes == 0) return false;
    *address = m.allocate(bytes);
    return *address == 0 || done(++m.counts.allocations, ++m.counts.held);
  });
  return status == CUDA_SUCCESS && *address == 0 ? CUDA_ERROR_OUT_OF_MEMORY : status;
}

CUresult cuMemFree(CUdeviceptr address) {
  return serveInContext(__func__,
                        [&](Machine& m) { return m.release(address) && done(--m.counts.held); });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return serveInContext(__func__, [&](Machine& m) {
    return done(*total = m.capacity(), *free = m.capacity() - std::min(m.used(), m.capacity()));
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return serveInContext(__func__, [&](Machine& m) {
    if (!stream || !m.holds(to, bytes)) return false;
    // A driver need not read the source before the stream gets there, so it must not change.
    stream->queue.emplace_back([=, promised = std::string(static_cast<const char*>(from), bytes)] {
      if (std::memcmp(from, promised.data(), bytes) != 0) {
        std::fputs("stand-in: the source of an upload changed before it was read\n", stderr);
        std::abort();
      }
      std::memcpy(std::bit_cast<void*>(to), from, bytes);
    });
    return done(++m.counts.uploads);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return serveInContext(__func__, [&](Machine& m) {
    if (!stream || !m.holds(from, bytes)) return false;
    stream->queue.emplace_back([=] { std::memcpy(to, std::bit_cast<void*>(from), bytes); });
    return done(++m.counts.downloads);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  return serveInContext(__func__, [&](Machine& m) {
    if (!stream || !m.holds(to, bytes)) return false;
    stream->queue.emplace_back([=] { std::memset(std::bit_cast<void*>(to), value, bytes); });
    return true;
  });
}

// An image is what Nvrtc.cpp makes: the architecture, a '+' if it is PTX, a line feed, and the
// source.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const CUresult status = serveInContext(__func__, [&](Machine& m) {
    char* source = nullptr;
    const long target = std::strtol(static_cast<const char*>(image), &source, 10);
    if ((*source != '+' && target / 10 != architecture() / 10) || target > architecture())
      return false;
    Functions* functions = compileForHost(std::strchr(source, '\n'));
    return functions && done(*module = new CUmod_st{functions}, ++m.counts.held);
  });
  return status == CUDA_ERROR_INVALID_VALUE ? CUDA_ERROR_INVALID_IMAGE : status;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return serveInContext(__func__, [&](Machine&) {
    return module->functions->contains(name) && done(*function = &module->functions->at(name));
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return serveInContext(__func__, [&](Machine& m) {
    delete module;
    return done(--m.counts.held);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned gridY, unsigned gridZ,
                        unsigned threads, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream stream, void** parameters, void** extra) {
  return serveInContext(__func__, [&](Machine& m) {
    // 256 threads is what the kernels' launch bounds say.
    if (blocks < 1 || blocks > kMostBlocks || threads < 1 || threads > 256) return false;
    if (gridY * gridZ * blockY * blockZ != 1 || sharedBytes != 0 || !stream || extra) return false;
    std::string arguments;
    for (const std::size_t* size = function->parameterSizes; *size != 0; ++size)
      arguments.append(static_cast<const char*>(*parameters++), *size);
    if (arguments.size() > 4096) return false;
    stream->queue.emplace_back([=] { function->run(arguments.data(), blocks, threads); });
    m.counts.packedLaunches += function->name.starts_with("nom_packed") ? 1 : 0;
    m.counts.wideLaunches += function->name.ends_with("64") ? 1 : 0;
    return done(++m.counts.launches);
  });
}
