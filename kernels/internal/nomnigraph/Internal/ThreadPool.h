// Threads that share the pieces of one loop with its caller.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "nomnigraph/Support/FunctionRef.h"

namespace nom::kernels {

/// The number of processors that this process may run on.
int availableThreads();

class ThreadPool {
 public:
  using Body = FunctionRef<void(std::int64_t begin, std::int64_t end)>;

  /// `threads` counts the caller. The others start when there is first work for them.
  explicit ThreadPool(int threads) : threads_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return threads_; }
  /// Covers [0, count) with pieces of at least `grain`. Work of less than two pieces wakes nobody,
  /// and a caller that finds the pool busy works alone.
  void parallelFor(std::int64_t count, std::int64_t grain, Body body);

 private:
  void serve(std::uint32_t seen);
  void workOffPieces();

  int threads_;
  std::vector<std::thread> workers_;
  std::atomic_flag busy_;
  std::atomic<std::uint32_t> round_ = 0;
  std::atomic<std::uint32_t> working_ = 0;
  std::atomic<std::int64_t> next_ = 0;
  // Written before a round starts.
  const Body* body_ = nullptr;
  std::int64_t count_ = 0, piece_ = 0;
  std::mutex failureMutex_;
  std::exception_ptr failure_;
};

}  // namespace nom::kernels
