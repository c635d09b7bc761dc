// What the host and a generated kernel agree on: its entry points, and the bytes of its arguments.
//
// A kernel's text depends on its program and on the most axes that it can get, never on a size.
// Sizes, strides and alignment only choose an entry point and fill in `Arguments` of Prelude.cuh.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "nomnigraph/Internal/Program.h"

namespace nom::kernels::cuda {

using Address = std::uint64_t;

inline constexpr unsigned kWarpThreads = 32, kBlockThreads = 256;
/// Of a kernel's parameters, on every device and driver.
inline constexpr std::size_t kMostArgumentBytes = 4096;

struct Entry {
  const char* name;
  /// Whether a thread takes a pack of elements at once, and whether indices have 64 bits.
  bool isPacked, isWide;
  /// The threads that share a row: a warp or a block.
  unsigned team = 0;
};

using Entries = std::span<const Entry>;
inline constexpr std::array<Entry, 4> kElementEntries{{{"nom_single32", false, false},
                                                       {"nom_packed32", true, false},
                                                       {"nom_single64", false, true},
                                                       {"nom_packed64", true, true}}};
inline constexpr std::array<Entry, 6> kRowEntries{
    {{"nom_warp32", false, false, kWarpThreads},
     {"nom_block32", false, false, kBlockThreads},
     {"nom_warp64", false, true, kWarpThreads},
     {"nom_block64", false, true, kBlockThreads},
     {"nom_packed_warp32", true, false, kWarpThreads},
     {"nom_packed_block32", true, false, kBlockThreads}}};

inline Entries entriesOf(const Program& program) {
  return program.rowAxes > 0 ? Entries(kRowEntries) : kElementEntries;
}

/// The constants of one kernel.
struct Layout {
  /// `resultType` is what is known of the group's results.
  Layout(const Program& program, const Type& resultType);

  std::size_t argumentBytes(bool isWide) const;
  /// Whether the arguments have room for all loads and stores.
  bool fits() const;

  /// None is 0, since they size arrays.
  std::size_t loads, stores, rank;
  /// The elements in a pack: 128 bits of the widest type in memory.
  std::int64_t lanes;
};

struct Launch {
  /// An index into the program's entries.
  std::size_t entry = 0;
  unsigned blocks = 0;
  std::vector<std::byte> arguments;
};

struct LaunchLimits {
  unsigned mostBlocks = 0;
  std::int64_t narrowLimit = INT32_MAX;
};

/// None for an empty space, and two where a few elements are left over from packs. `loads` has the
/// address of each load's operand. The binding must have no more axes than the layout.
std::vector<Launch> planLaunches(const Program& program, const Layout& layout,
                                 const Binding& binding, std::span<const Address> loads,
                                 std::span<const Address> stores, const LaunchLimits& limits);

}  // namespace nom::kernels::cuda
