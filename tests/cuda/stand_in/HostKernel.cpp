#include "HostKernel.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <regex>
#include <vector>

namespace stand_in {
namespace {

// What CUDA C++ has built in. The C library's headers would triple the time to compile.
constexpr const char* kBuiltIns = R"(
#define __CUDACC__
#define __device__
#define __global__
#define __forceinline__ static inline
#define __launch_bounds__(threads)
#define memcpy __builtin_memcpy
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

#define ONE(name) \
  static inline float name(float a) { return __builtin_##name##f(a); } \
  static inline double name(double a) { return __builtin_##name(a); }
#define TWO(name) \
  static inline float name(float a, float b) { return __builtin_##name##f(a, b); } \
  static inline double name(double a, double b) { return __builtin_##name(a, b); }
ONE(acos) ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(ceil) ONE(cos) ONE(cosh) ONE(erf)
ONE(exp) ONE(fabs) ONE(floor) ONE(log) ONE(log1p) ONE(rint) ONE(sin) ONE(sinh) ONE(sqrt) ONE(tan)
ONE(tanh) TWO(fmod) TWO(pow)

#define __uint_as_float(a) __builtin_bit_cast(float, unsigned(a))
#define __float_as_uint(a) __builtin_bit_cast(unsigned, float(a))
#define __longlong_as_double(a) __builtin_bit_cast(double, (long long)(a))
#define __umulhi(a, b) unsigned((unsigned long long)(a) * (b) >> 32)
#define __ldg(at) (*(at))

template <class... Each> constexpr unsigned long kSizes[] = {sizeof(Each)..., 0};
template <class... Each> constexpr const unsigned long* sizesOf(void (*)(Each...)) {
  return kSizes<Each...>;
}

// Threads that wait for each other take turns on stacks of their own. A warp runs as far ahead as
// it can, so a missing barrier shows, and threads that wait in vain trap.
#define __shared__ static
enum Waiting { kForNothing, kForWarp, kForBlock, kEnded };
static Waiting waiting[256];
#ifdef WITH_TEAMS
#include <ucontext.h>
static ucontext_t scheduler, contexts[256];
alignas(16) static char stacks[256][16384];
static void (*threadBody)();

static void waitFor(Waiting what) {
  waiting[threadIdx.x] = what;
  swapcontext(&contexts[threadIdx.x], &scheduler);
}
static bool release(unsigned first, unsigned count, Waiting what) {
  for (unsigned thread = first; thread < first + count; ++thread)
    if (waiting[thread] != what) return false;
  for (unsigned thread = first; thread < first + count; ++thread) waiting[thread] = kForNothing;
  return true;
}
static void runBlock(void (*body)()) {
  threadBody = body;
  for (unsigned thread = 0; thread < blockDim.x; ++thread) {
    getcontext(&contexts[thread]);
    contexts[thread].uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
    makecontext(&contexts[thread], [] { threadBody(), waitFor(kEnded); }, 0);
  }
  do {
    for (unsigned end = blockDim.x; end > 0; end -= 32) {
      do {
        for (threadIdx.x = end; threadIdx.x-- > end - 32;) swapcontext(&scheduler, &contexts[threadIdx.x]);
      } while (release(end - 32, 32, kForWarp));
    }
  } while (release(0, blockDim.x, kForBlock));
  if (!release(0, blockDim.x, kEnded)) __builtin_trap();
}
#else
static void waitFor(Waiting) { __builtin_trap(); }
// Backwards, since a GPU promises no order.
static void runBlock(void (*body)()) {
  for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;) body();
}
#endif

static inline void __syncthreads() { waitFor(kForBlock); }
static inline void __syncwarp() { waitFor(kForWarp); }
// No other thread runs meanwhile.
template <class T> static T atomicCAS(T* at, T expected, T value) {
  const T found = *at;
  if (found == expected) *at = value;
  return found;
}
template <class T> static T atomicMax(T* at, T value) { return atomicCAS(at, *at, value > *at ? value : *at); }
template <class T> static T __shfl_sync(unsigned, T value, unsigned lane) {
  // Two sets in turn, so that no lane writes what another has yet to read.
  static T offered[2][256];
  static bool turns[256];
  const bool turn = turns[threadIdx.x] = !turns[threadIdx.x];
  offered[turn][threadIdx.x] = value;
  waitFor(kForWarp);
  return offered[turn][threadIdx.x / 32 * 32 + lane];
}
template <class T> static T __shfl_xor_sync(unsigned mask, T value, unsigned distance) {
  return __shfl_sync(mask, value, threadIdx.x % 32 ^ distance);
}

template <class T> static T take(const char*& bytes) {
  T value;
  memcpy(&value, bytes, sizeof value);
  bytes += sizeof value;
  return value;
}
// Within braces, arguments are taken in order.
struct Call {
  template <class... Each> Call(void (*kernel)(Each...), const Each&... each) { kernel(each...); }
};
template <class... Each>
static void runGrid(void (*kernel)(Each...), const char* bytes, unsigned blocks, unsigned threads) {
  static const char* arguments;
  static void (*entry)(Each...);
  entry = kernel;
  arguments = bytes;
  gridDim.x = blocks;
  blockDim.x = threads;
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) runBlock([] {
    const char* next = arguments;
    Call{entry, take<Each>(next)...};
  });
}
// All else is hidden, or kernels would share their static variables.
#define VISIBLE extern "C" __attribute__((visibility("default")))
#define EXPORT(name) \
  VISIBLE const unsigned long* const sizes_##name = sizesOf(name); \
  VISIBLE void run_##name(const char* bytes, unsigned blocks, unsigned threads) { \
    runGrid(name, bytes, blocks, threads); \
  }
)";

/// Any other PTX is left in, and does not compile.
std::string withoutPtx(std::string source) {
  const auto replace = [&](std::string_view ptx, std::string_view plain) {
    if (const std::size_t at = source.find(ptx); at != std::string::npos)
      source.replace(at, ptx.size(), plain);
  };
  replace(R"(asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a.bits));)",
          "wide = float(__builtin_bit_cast(_Float16, a.bits));");
  replace(R"(asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(wide));)",
          "bits = __builtin_bit_cast(unsigned short, _Float16(wide));");
  return source;
}

std::vector<std::string> entriesOf(const std::string& source) {
  std::vector<std::string> names;
  const std::regex entry(R"(__global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\()");
  for (std::sregex_iterator each(source.begin(), source.end(), entry), end; each != end; ++each)
    names.push_back(each->str(1));
  return names;
}

void* build(const std::string& text) {
  std::string folder = std::filesystem::temp_directory_path() / "nom-stand-in-XXXXXX";
  if (!::mkdtemp(folder.data())) return nullptr;
  std::ofstream(folder + "/kernel.cpp") << text;
  // A GPU faults on a misaligned access, so this must too.
  const std::string command = "cd '" + folder +
                              "' && ${CXX:-c++} -std=c++17 -ffp-contract=off -fsanitize=alignment "
                              "-fsanitize-undefined-trap-on-error -fvisibility=hidden -fPIC "
                              "-shared kernel.cpp -o kernel.so";
  void* library = std::system(command.c_str()) == 0
                      ? ::dlopen((folder + "/kernel.so").c_str(), RTLD_NOW | RTLD_LOCAL)
                      : nullptr;
  std::filesystem::remove_all(folder);
  return library;
}

}  // namespace

Functions* compileForHost(const std::string& source) {
  static std::map<std::string, Functions> compiled;
  if (const auto found = compiled.find(source); found != compiled.end()) return &found->second;

  const std::vector<std::string> names = entriesOf(source);
  std::string text = names.front().starts_with("nom_warp") || names.front() == "nom_attend"
                         ? "#define WITH_TEAMS"
                         : "";
  text.append(kBuiltIns).append(withoutPtx(source));
  for (const std::string& name : names) text.append("EXPORT(").append(name).append(")\n");
  void* library = build(text);
  if (!library) return nullptr;

  Functions& functions = compiled[source];
  for (const std::string& name : names) {
    functions[name] = {
        name, *static_cast<const std::size_t* const*>(::dlsym(library, ("sizes_" + name).c_str())),
        reinterpret_cast<decltype(CUfunc_st::run)>(::dlsym(library, ("run_" + name).c_str()))};
  }
  return &functions;
}

}  // namespace stand_in
