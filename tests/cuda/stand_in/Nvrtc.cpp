// Sits in front of the real NVRTC, which supplies every call that is not here. A program is
// compiled in earnest, but the image that comes back holds its source, for the host to run.
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstring>
#include <string>

#include "Machine.h"

#define REAL(name) reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_NEXT, #name))

namespace {

using namespace stand_in;

struct Unit {
  std::string source, image;
  bool isPtx = false;
};
std::map<nvrtcProgram, Unit> units;

bool movesPacks(nvrtcProgram program) {
  std::size_t size = 0;
  REAL(nvrtcGetPTXSize)(program, &size);
  std::string ptx(size, '\0');
  REAL(nvrtcGetPTX)(program, ptx.data());
  const auto has = [&](const char* text) { return ptx.find(text) != std::string::npos; };
  return has("ld.global.nc.v4.u32") &&
         (has("st.global.v4.u32") || has("st.global.v4.b32") || has("st.global.v4.f32"));
}

/// A warning counts as a failure.
nvrtcResult compileToCubin(nvrtcProgram program, const std::vector<const char*>& options) {
  const nvrtcResult status =
      REAL(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data());
  if (status != NVRTC_SUCCESS) return status;
  std::size_t logSize = 0, size = 0;
  nvrtcGetProgramLogSize(program, &logSize);
  REAL(nvrtcGetCUBINSize)(program, &size);
  std::string cubin(size, '\0');
  REAL(nvrtcGetCUBIN)(program, cubin.data());
  if (logSize > 1 || !cubin.starts_with("\177ELF")) return NVRTC_ERROR_COMPILATION;
  ++machine().counts.cubins;
  if (movesPacks(program)) ++machine().counts.packedCubins;
  return NVRTC_SUCCESS;
}

}  // namespace

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name,
                               int headerCount, const char* const* headers,
                               const char* const* headerNames) {
  const std::scoped_lock lock(machine().mutex);
  if (isToFail(__func__)) return NVRTC_ERROR_INTERNAL_ERROR;
  const std::string text = isToFail("nvrtcCompileProgram") ? "#error sabotage\n" : source;
  const nvrtcResult status =
      REAL(nvrtcCreateProgram)(program, text.c_str(), name, headerCount, headers, headerNames);
  if (status == NVRTC_SUCCESS) units[*program] = {text};
  return status;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* given) {
  const std::scoped_lock lock(machine().mutex);
  ++machine().counts.compilations;
  Unit& unit = units.at(program);
  std::vector<const char*> options(given, given + count);
  const std::string flag = "--gpu-architecture=sm_", virtualFlag = "--gpu-architecture=compute_";
  unit.isPtx = !options.empty() && std::string_view(options.back()).starts_with(virtualFlag);
  if (unit.isPtx) {
    unit.image = (options.back() + virtualFlag.size()) + ("+\n" + unit.source);
    return REAL(nvrtcCompileProgram)(program, count, given);
  }
  if (options.empty() || !std::string_view(options.back()).starts_with(flag))
    return NVRTC_ERROR_INVALID_OPTION;
  const std::string asked = options.back() + flag.size();
  nvrtcResult status = compileToCubin(program, options);

  for (const std::string other : {"80", "90"}) {
    if (other == asked || status != NVRTC_SUCCESS) continue;
    const std::string option = flag + other;
    options.back() = option.c_str();
    nvrtcProgram second = nullptr;
    REAL(nvrtcCreateProgram)(&second, unit.source.c_str(), "kernel.cu", 0, nullptr, nullptr);
    status = compileToCubin(second, options);
    nvrtcDestroyProgram(&second);
  }
  unit.image = asked + "\n" + unit.source;
  return status;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  const std::scoped_lock lock(machine().mutex);
  // As with the real one, a virtual architecture has no cubin.
  *size = units.at(program).isPtx ? 0 : units.at(program).image.size() + 1;
  return isToFail(__func__) ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, std::size_t* size) {
  const std::scoped_lock lock(machine().mutex);
  *size = units.at(program).image.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) {
  const std::scoped_lock lock(machine().mutex);
  const std::string& image = units.at(program).image;
  std::memcpy(ptx, image.c_str(), image.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  const std::scoped_lock lock(machine().mutex);
  const std::string& image = units.at(program).image;
  if (!units.at(program).isPtx) std::memcpy(cubin, image.c_str(), image.size() + 1);
  return isToFail(__func__) ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}
