#include "Compiler.h"

#include <nvrtc.h>

#include <algorithm>

#include "Library.h"
#include "Source.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

#define NOM_CALL(name, ...) api_->check(api_->name(__VA_ARGS__), #name)

namespace nom::kernels::cuda {

struct Compiler::Api {
  explicit Api(int driverMajor)
      : library("NVRTC, of the CUDA Toolkit,", "NOM_NVRTC",
                Library::toolkitFiles("nvrtc", driverMajor)) {}

  Library library;
  NOM_CUDA_FUNCTION(nvrtcGetErrorString);
  NOM_CUDA_FUNCTION(nvrtcVersion);
  NOM_CUDA_FUNCTION(nvrtcGetNumSupportedArchs);
  NOM_CUDA_FUNCTION(nvrtcGetSupportedArchs);
  NOM_CUDA_FUNCTION(nvrtcCreateProgram);
  NOM_CUDA_FUNCTION(nvrtcDestroyProgram);
  NOM_CUDA_FUNCTION(nvrtcCompileProgram);
  NOM_CUDA_FUNCTION(nvrtcGetProgramLogSize);
  NOM_CUDA_FUNCTION(nvrtcGetProgramLog);
  NOM_CUDA_FUNCTION(nvrtcGetCUBINSize);
  NOM_CUDA_FUNCTION(nvrtcGetCUBIN);
  NOM_CUDA_FUNCTION(nvrtcGetPTXSize);
  NOM_CUDA_FUNCTION(nvrtcGetPTX);

  void check(nvrtcResult status, const char* call) const {
    if (status != NVRTC_SUCCESS) fail("{} failed: {}", call, nvrtcGetErrorString(status));
  }
};

Compiler::Compiler(const Device& device)
    : api_(std::make_unique<Api>(device.driverVersion() / 1000)),
      options_(kCompilerOptions.begin(), kCompilerOptions.end()) {
  int major = 0, minor = 0;
  NOM_CALL(nvrtcVersion, &major, &minor);
  version_ = 1000 * major + 10 * minor;
  // A driver loads the cubins of every toolkit up to its own major version.
  if (major > device.driverVersion() / 1000) {
    fail(
        "the NVIDIA driver is too old for NVRTC {}: it supports CUDA {}; update it, or name an "
        "older NVRTC in NOM_NVRTC",
        version(), versionText(device.driverVersion()));
  }
  api_->library.openNeighbour("libnvrtc-builtins.so." + version());

  int count = 0;
  NOM_CALL(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> known(static_cast<std::size_t>(count));
  NOM_CALL(nvrtcGetSupportedArchs, known.data());
  int best = 0;
  for (const int each : known) {
    if (each <= device.architecture()) best = std::max(best, each);
  }
  if (best == 0) {
    fail(
        "NVRTC {} no longer compiles for {}, which is sm_{}; it knows sm_{}. Name an older NVRTC "
        "in NOM_NVRTC",
        version(), device.name(), device.architecture(), join(known, ", sm_"));
  }
  // A cubin runs on later devices of the same major version, and PTX on all later ones.
  makesPtx_ = best / 10 != device.architecture() / 10;
  options_.push_back(fmt::format("--gpu-architecture={}_{}", makesPtx_ ? "compute" : "sm", best));
}

Compiler::~Compiler() = default;

std::string Compiler::compile(const std::string& source) const {
  const std::string key =
      fmt::format("{} {}\n{}\n{}", api_->library.file(), version(), join(options_, " "), source);
  if (std::optional<std::string> cubin = cache_.find(key)) return std::move(*cubin);
  std::string cubin = build(source);
  cache_.keep(key, cubin);
  return cubin;
}

std::string Compiler::build(const std::string& source) const {
  nvrtcProgram program = nullptr;
  NOM_CALL(nvrtcCreateProgram, &program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const auto destroy = [&](nvrtcProgram* done) { api_->nvrtcDestroyProgram(done); };
  const std::unique_ptr<nvrtcProgram, decltype(destroy)> owner(&program, destroy);

  std::vector<const char*> options;
  options.reserve(options_.size());
  for (const std::string& option : options_) options.push_back(option.c_str());
  const nvrtcResult status =
      api_->nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  std::size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    NOM_CALL(nvrtcGetProgramLogSize, program, &size);
    std::vector<char> log(size + 1);
    NOM_CALL(nvrtcGetProgramLog, program, log.data());
    fail("NVRTC {} cannot compile its kernel ({}):\n{}", version(),
         api_->nvrtcGetErrorString(status), log.data());
  }
  makesPtx_ ? NOM_CALL(nvrtcGetPTXSize, program, &size)
            : NOM_CALL(nvrtcGetCUBINSize, program, &size);
  std::string image(size, '\0');
  makesPtx_ ? NOM_CALL(nvrtcGetPTX, program, image.data())
            : NOM_CALL(nvrtcGetCUBIN, program, image.data());
  return image;
}

}  // namespace nom::kernels::cuda
