#include "Native.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "Frame.h"
#include "Sweeps.h"

namespace nom::kernels::native {
namespace {

/// Pages that hold these instructions, and are never writable and executable at once. Null if the
/// system refuses.
std::shared_ptr<void> executableCopy(std::span<const std::uint8_t> instructions) {
  const std::size_t size = instructions.size();
  void* mapped = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  std::shared_ptr<void> pages(mapped, [size](void* start) { ::munmap(start, size); });
  std::memcpy(mapped, instructions.data(), size);
  return ::mprotect(mapped, size, PROT_READ | PROT_EXEC) == 0 ? pages : nullptr;
}

class NativeKernel final : public TileKernel {
 public:
  NativeKernel(std::shared_ptr<void> code, std::shared_ptr<const void> constants, std::size_t lanes,
               std::uint32_t keptRows)
      : code_(std::move(code)),
        constants_(std::move(constants)),
        lanes_(lanes),
        keptRows_(keptRows) {}

  std::int64_t scratchBytes(std::int64_t length) const override {
    return keptRows_ * rowBytes(length);
  }

  // Clang's check of indirect calls reads what a compiler would have put before the function.
#ifdef __clang__
  [[clang::no_sanitize("function")]]
#endif
  void run(const Tile& tile) const override {
    Frame frame;
    frame.rows = tile.rows;
    frame.length = tile.length;
    auto* kept = std::ranges::copy(tile.streams, frame.streams.begin()).out;
    for (std::uint32_t row = 0; row < keptRows_; ++row)
      *kept++ = {tile.scratch + row * rowBytes(tile.length), 0};

    const std::size_t tail = static_cast<std::size_t>(tile.length) & (lanes_ - 1),
                      vectorBytes = lanes_ * sizeof(float);
    std::memset(&frame.slots[kTailSlot * vectorBytes], 0, vectorBytes);
    std::memset(&frame.slots[kTailSlot * vectorBytes], 0xff, tail * sizeof(float));
    const auto length = static_cast<float>(tile.length);
    for (std::size_t at = 0; at < vectorBytes; at += sizeof length)
      std::memcpy(&frame.slots[kLengthSlot * vectorBytes + at], &length, sizeof length);
    reinterpret_cast<void (*)(Frame*)>(code_.get())(&frame);
  }

 private:
  /// A kept row is written in whole vectors.
  static std::int64_t rowBytes(std::int64_t length) { return inLines(length * 4); }

  std::shared_ptr<void> code_;
  std::shared_ptr<const void> constants_;
  std::size_t lanes_;
  std::uint32_t keptRows_;
};

}  // namespace

bool isAvailable(Engine engine) {
  static const bool kMayExecute = executableCopy(std::array<std::uint8_t, 1>{}) != nullptr;
  if (!kMayExecute || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return false;
  return engine == Engine::Avx2 ||
         (engine == Engine::Avx512 && __builtin_cpu_supports("avx512f") &&
          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
          __builtin_cpu_supports("avx512vl"));
}

bool canCompile(const Program& program, Engine engine) {
  constexpr std::size_t kMostInstructions = 512;
  for (std::size_t store = 0; store < program.stores.size(); ++store) {
    const DType type = program.storedType(store);
    if (type == DType::Int32) return false;
    if (type != DType::Float32 && (engine != Engine::Avx512 || program.stores[store].isPerRow))
      return false;
  }
  // Logic alone is quicker on whole bytes.
  if (std::ranges::count(program.instructions, DType::Bool, &Instruction::type) ==
      std::ssize(program.instructions))
    return false;
  // AVX2 has no masks for elements narrower than 32 bits.
  if (engine != Engine::Avx512 &&
      std::ranges::count(program.instructions, DType::Float16, &Instruction::type) > 0)
    return false;
  return program.instructions.size() <= kMostInstructions &&
         std::ranges::all_of(program.instructions,
                             [&](const Instruction& each) { return isSupported(program, each); });
}

std::unique_ptr<TileKernel> compile(const Program& program, const std::vector<bool>& loadVaries,
                                    Engine engine, bool bypassesCache) {
  const int lanes = engine == Engine::Avx512 ? 16 : 8;
  const auto [sweeps, slots, keptRows] = planSweeps(program, loadVaries, lanes, bypassesCache);
  const std::size_t streams = program.loads.size() + program.stores.size();
  if (streams + keptRows > Frame::kMostStreams ||
      std::ranges::max_element(sweeps, {}, &Sweep::totals)->totals > kMostTotals)
    return nullptr;
  MachineCode code = assemble(sweeps, lanes, slots, streams);
  std::shared_ptr<void> pages =
      code.instructions.empty() ? nullptr : executableCopy(code.instructions);
  if (!pages) return nullptr;
  return std::make_unique<NativeKernel>(std::move(pages), std::move(code.constants), lanes,
                                        keptRows);
}

}  // namespace nom::kernels::native
