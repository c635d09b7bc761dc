#include "Machine.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace stand_in {
namespace {

/// Never accessible, on both sides of an allocation. A multiple of any page size.
constexpr std::size_t kFence = 1 << 16;
/// Fresh memory is full of these, and what lies between the data and the fences must stay so.
constexpr std::byte kGarbage{0xa5};

std::size_t roundUp(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

bool isGarbage(const std::byte* begin, const std::byte* end) {
  static const std::vector<std::byte> kSample(kFence + 16, kGarbage);
  return std::memcmp(begin, kSample.data(), static_cast<std::size_t>(end - begin)) == 0;
}

}  // namespace

long setting(const char* variable, long otherwise) {
  const char* text = std::getenv(variable);
  return text ? std::strtol(text, nullptr, 10) : otherwise;
}

bool isToFail(std::string_view call) {
  const char* name = std::getenv("STAND_IN_FAIL");
  return name && call.substr(0, call.find("_v2")) == name;
}

int& contextDepth() {
  thread_local int depth = 0;
  return depth;
}

Machine& machine() {
  static Machine only;
  return only;
}

Machine::~Machine() {
  if (setting("STAND_IN_REPORT", 0) == 0) return;
  std::fprintf(stderr, "stand-in: %ld launches, %ld products, %ld uploads, %ld downloads\n",
               counts.launches, counts.products, counts.uploads, counts.downloads);
}

std::size_t Machine::capacity() const {
  return static_cast<std::size_t>(setting("STAND_IN_MEMORY", 8L << 30));
}

CUdeviceptr Machine::allocate(std::size_t bytes) {
  if (used_ + bytes > capacity()) return 0;
  const std::size_t pageBytes = roundUp(bytes, kFence);
  void* all =
      ::mmap(nullptr, pageBytes + 2 * kFence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (all == MAP_FAILED) return 0;
  std::byte* pages = static_cast<std::byte*>(all) + kFence;
  ::mprotect(pages, pageBytes, PROT_READ | PROT_WRITE);
  std::memset(pages, static_cast<int>(kGarbage), pageBytes);
  ::mprotect(pages, pageBytes, PROT_NONE);

  // As near the fence as alignment allows, so that reading past the end is a crash.
  std::byte* data = pages + pageBytes - roundUp(bytes, 16);
  const auto address = reinterpret_cast<CUdeviceptr>(data);
  allocations_[address] = {pages, data, pageBytes, bytes};
  used_ += bytes;
  return address;
}

bool Machine::release(CUdeviceptr address) {
  const auto found = allocations_.find(address);
  if (found == allocations_.end()) return false;
  ::munmap(found->second.pages - kFence, found->second.pageBytes + 2 * kFence);
  used_ -= found->second.bytes;
  allocations_.erase(found);
  return true;
}

bool Machine::holds(CUdeviceptr address, std::size_t bytes) const {
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) return false;
  --found;
  return address + bytes <= found->first + found->second.bytes;
}

void Machine::protect(int access) const {
  for (const auto& [address, each] : allocations_) ::mprotect(each.pages, each.pageBytes, access);
}

bool Machine::drain(CUstream_st& stream) {
  if (stream.queue.empty()) return true;
  protect(PROT_READ | PROT_WRITE);
  for (const auto& work : stream.queue) work();
  stream.queue.clear();
  const bool isIntact = std::ranges::all_of(allocations_, [](const auto& entry) {
    const Allocation& each = entry.second;
    return isGarbage(each.pages, each.data) &&
           isGarbage(each.data + each.bytes, each.pages + each.pageBytes);
  });
  protect(PROT_NONE);
  return isIntact;
}

}  // namespace stand_in

stand_in::Counts standInCounts() {
  const std::scoped_lock lock(stand_in::machine().mutex);
  return stand_in::machine().counts;
}
