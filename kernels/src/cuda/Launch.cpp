#include "Launch.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "Strides.h"

namespace nom::kernels::cuda {
namespace {

constexpr std::size_t kMostAxes = 8;
constexpr std::size_t kPackBytes = 16;
/// Below this, a second launch for what packs leave over costs more than they save.
constexpr std::int64_t kWorthTwoLaunches = 1 << 16;
/// A longer row gets a whole block.
constexpr std::int64_t kLongestRowOfAWarp = 1024;
/// With so few blocks, an index below 2^31 plus the stride of the grid still has 32 bits.
constexpr unsigned kMostBlocks = 65535;

class LaunchPlanner {
 public:
  LaunchPlanner(const Program& program, const Layout& layout, const Binding& binding,
                std::span<const Address> loads, std::span<const Address> stores)
      : program_(program), layout_(layout), binding_(binding), loads_(loads), stores_(stores) {}

  std::int64_t largestOffset() const {
    std::int64_t largest = 0;
    for (const Binding::Access& access : binding_.loads) {
      std::int64_t last = 0;
      for (std::size_t axis = 0; axis < binding_.extents.size(); ++axis)
        last += (binding_.extents[axis] - 1) * access.strides[axis];
      largest = std::max(largest, last);
    }
    return largest;
  }

  std::int64_t rowLength() const {
    return elementCount(std::span(binding_.extents).last(binding_.rowAxes));
  }

  /// Of elements, or of rows.
  Launch launch(std::int64_t begin, std::int64_t end, bool isPacked, bool isWide,
                unsigned mostBlocks, unsigned team = 0) const {
    const std::int64_t perBlock =
        team > 0 ? kBlockThreads / team : kBlockThreads * (isPacked ? layout_.lanes : 1);
    const Entries entries = entriesOf(program_);
    const auto entry = std::ranges::find_if(entries, [&](const Entry& each) {
      return each.isPacked == isPacked && each.isWide == isWide && each.team == team;
    });
    const std::int64_t blocks = std::min<std::int64_t>((end - begin + perBlock - 1) / perBlock,
                                                       std::min(mostBlocks, kMostBlocks));
    Launch launch{static_cast<std::size_t>(entry - entries.begin()), static_cast<unsigned>(blocks),
                  std::vector<std::byte>(layout_.argumentBytes(isWide))};
    if (isWide) {
      writeArguments<std::uint64_t>(launch.arguments.data(), begin, end);
    } else {
      writeArguments<std::uint32_t>(launch.arguments.data(), begin, end);
    }
    return launch;
  }

 private:
  Address startOf(std::size_t load) const {
    return loads_[load] +
           static_cast<Address>(binding_.loads[load].offset * widthOf(program_.loads[load].type));
  }

  /// Whether every pack of this load is contiguous, and starts at a multiple of its size.
  bool isAligned(std::size_t load) const {
    const Shape& strides = binding_.loads[load].strides;
    const auto bytes = static_cast<Address>(layout_.lanes * widthOf(program_.loads[load].type));
    return strides.back() == 1 && startOf(load) % bytes == 0 &&
           std::all_of(strides.begin(), strides.end() - 1,
                       [&](std::int64_t stride) { return stride % layout_.lanes == 0; });
  }

  template <typename Index>
  void writeArguments(std::byte* to, std::int64_t begin, std::int64_t end) const {
    const auto put = [&](auto value) {
      std::memcpy(to, &value, sizeof value);
      to += sizeof value;
    };
    const auto putIndex = [&](auto value) { put(static_cast<Index>(value)); };
    const std::size_t loads = program_.loads.size();

    Index aligned = 0;
    for (std::size_t load = 0; load < layout_.loads; ++load) {
      put(load < loads ? startOf(load) : Address{0});
      if (load < loads && isAligned(load)) aligned |= Index{1} << load;
    }
    for (const Address store : stores_) put(store);
    putIndex(begin);
    putIndex(end);
    putIndex(rowLength());
    putIndex(binding_.extents.size());
    put(aligned);
    for (std::size_t axis = binding_.extents.size(); axis-- > 0;) {
      const auto extent = static_cast<std::uint64_t>(binding_.extents[axis]);
      // Granlund and Montgomery's division by multiplication. Only 32-bit kernels read it.
      const auto shift = sizeof(Index) == 4 ? std::bit_width(extent - 1) : 0;
      putIndex(extent);
      putIndex((((std::uint64_t{1} << shift) - extent) << 32) / extent + 1);
      putIndex(shift);
      for (std::size_t load = 0; load < layout_.loads; ++load)
        putIndex(load < loads ? binding_.loads[load].strides[axis] : 0);
    }
  }

  const Program& program_;
  const Layout& layout_;
  const Binding& binding_;
  std::span<const Address> loads_, stores_;
};

}  // namespace

Layout::Layout(const Program& program, const Type& resultType)
    : loads(std::max<std::size_t>(program.loads.size(), 1)),
      stores(program.stores.size()),
      rank(resultType.hasRank()
               ? std::clamp<std::size_t>(resultType.rank(), program.rowAxes > 0 ? 2 : 1, kMostAxes)
               : kMostAxes) {
  std::size_t widest = 1;
  for (const Load& load : program.loads) widest = std::max(widest, sizeOf(load.type));
  for (std::size_t store = 0; store < stores; ++store)
    widest = std::max(widest, sizeOf(program.storedType(store)));
  lanes = static_cast<std::int64_t>(kPackBytes / widest);
}

std::size_t Layout::argumentBytes(bool isWide) const {
  const std::size_t indices = 5 + rank * (3 + loads);
  return sizeof(Address) * (loads + stores + (isWide ? indices : (indices + 1) / 2));
}

bool Layout::fits() const {
  // `Arguments::aligned` has a bit for each load.
  return loads <= 32 && stores > 0 && argumentBytes(true) <= kMostArgumentBytes;
}

std::vector<Launch> planLaunches(const Program& program, const Layout& layout,
                                 const Binding& binding, std::span<const Address> loads,
                                 std::span<const Address> stores, const LaunchLimits& limits) {
  const std::int64_t count = elementCount(binding.extents);
  if (count == 0) return {};
  const LaunchPlanner planner(program, layout, binding, loads, stores);
  const bool isWide = std::max(count, planner.largestOffset()) >
                      std::min<std::int64_t>(limits.narrowLimit, INT32_MAX);

  const bool areStoresAligned =
      std::ranges::all_of(stores, [](Address at) { return at % kPackBytes == 0; });
  if (program.rowAxes > 0) {
    const std::int64_t length = planner.rowLength();
    const bool packs = !isWide && areStoresAligned && binding.extents.back() % layout.lanes == 0;
    return {planner.launch(0, count / length, packs, isWide, limits.mostBlocks,
                           length > kLongestRowOfAWarp ? kBlockThreads : kWarpThreads)};
  }

  // A pack must not straddle two rows.
  const bool packs = (binding.extents.back() % layout.lanes == 0 ||
                      (binding.extents.size() == 1 && count >= kWorthTwoLaunches)) &&
                     areStoresAligned;
  const std::int64_t packed = packs ? count - count % layout.lanes : 0;
  std::vector<Launch> launches;
  if (packed > 0) launches.push_back(planner.launch(0, packed, true, isWide, limits.mostBlocks));
  if (packed < count)
    launches.push_back(planner.launch(packed, count, false, isWide, limits.mostBlocks));
  return launches;
}

}  // namespace nom::kernels::cuda
