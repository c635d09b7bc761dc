// The state that the stand-in's three interfaces share. Only the holder of `mutex` may use it.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "StandIn.h"

struct CUstream_st {
  std::vector<std::function<void()>> queue;
};

namespace stand_in {

/// The value of a variable of the environment.
long setting(const char* variable, long otherwise);
/// Whether STAND_IN_FAIL names this call.
bool isToFail(std::string_view call);

/// How many times this thread has pushed the context.
int& contextDepth();

class Machine {
 public:
  ~Machine();

  /// 0 if there is no room.
  CUdeviceptr allocate(std::size_t bytes);
  bool release(CUdeviceptr address);
  std::size_t capacity() const;
  std::size_t used() const { return used_; }
  /// Whether these bytes lie inside one allocation.
  bool holds(CUdeviceptr address, std::size_t bytes) const;
  /// Does a stream's work. False if that wrote to a guard zone.
  bool drain(CUstream_st& stream);

  std::mutex mutex;
  Counts counts;

 private:
  struct Allocation {
    std::byte *pages, *data;
    std::size_t pageBytes, bytes;
  };

  void protect(int access) const;

  std::map<CUdeviceptr, Allocation> allocations_;
  std::size_t used_ = 0;
};

Machine& machine();

}  // namespace stand_in
