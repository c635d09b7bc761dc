// Threads that share the pieces of one loop with its caller.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <optional>

#include "nomnigraph/Support/FunctionRef.h"

namespace nom::kernels {

/// The number of processors that this process may run on, or has a quota of time for.
int availableThreads();
/// The tightest quota of the control groups that `membership` lists, as /proc/self/cgroup does, and
/// of those above them. It counts whole processors, rounded up.
std::optional<int> processorQuota(std::istream& membership, const std::filesystem::path& mount);

/// It survives a fork: the child starts threads of its own.

class ThreadPool {
 public:
  using Body = FunctionRef<void(std::int64_t begin, std::int64_t end)>;

  /// `threads` counts the caller. The others start when there is first work for them.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return threads_; }
  /// Covers [0, count) with pieces of at least `grain`. Work of less than two pieces wakes nobody,
  /// and a caller that finds the pool busy works alone.
  void parallelFor(std::int64_t count, std::int64_t grain, Body body);

 private:
  class Crew;
  Crew& crew();

  int threads_;
  /// Owned, unless it is the parent process's.
  std::atomic<Crew*> crew_;
};

}  // namespace nom::kernels
