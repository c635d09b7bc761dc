#include "nomnigraph/Internal/ThreadPool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

namespace nom::kernels {
namespace {

/// Kernels follow each other within microseconds, and waking a sleeper takes longer than that.
void waitWhile(const std::atomic<std::uint32_t>& word, std::uint32_t value) {
  const auto giveUp = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (word.load() == value && std::chrono::steady_clock::now() < giveUp)
    std::this_thread::yield();
  word.wait(value);
}

}  // namespace

int availableThreads() {
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

ThreadPool::~ThreadPool() {
  body_ = nullptr;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::parallelFor(std::int64_t count, std::int64_t grain, Body body) {
  if (threads_ == 1 || count < 2 * grain || busy_.test_and_set()) return body(0, count);
  struct Release {
    ~Release() { flag.clear(); }
    std::atomic_flag& flag;
  };
  const Release release{busy_};
  while (std::ssize(workers_) + 1 < threads_) {
    try {
      workers_.emplace_back(&ThreadPool::serve, this, round_.load());
    } catch (const std::system_error&) {
      break;  // no memory for a stack, or a limit on threads: those that there are do the work
    }
  }
  piece_ = std::max<std::int64_t>(grain, 1);
  count_ = count;
  body_ = &body;
  next_ = 0;
  // A round is open while its number is odd. The caller waits only for those that have joined it,
  // and not for one that is still waking or has lost its processor.
  ++round_;
  round_.notify_all();
  workOffPieces();
  ++round_;
  while (const std::uint32_t left = working_.load()) waitWhile(working_, left);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(std::uint32_t seen) {
  while (true) {
    waitWhile(round_, seen);
    seen = round_.load();
    if (seen % 2 == 0) continue;
    ++working_;
    if (round_.load() == seen) {
      if (!body_) return;
      workOffPieces();
    }
    --working_;
    working_.notify_one();
  }
}

void ThreadPool::workOffPieces() {
  try {
    // Pieces shrink as the work runs out, so that all threads end at about the same time.
    for (std::int64_t begin = next_.load(); begin < count_;) {
      const std::int64_t left = count_ - begin;
      const std::int64_t size = std::max(piece_, left / (std::int64_t{2} * threads_));
      const std::int64_t end = left - size < piece_ ? count_ : begin + size;
      if (!next_.compare_exchange_weak(begin, end)) continue;
      (*body_)(begin, end);
      begin = next_.load();
    }
  } catch (...) {
    const std::scoped_lock lock(failureMutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace nom::kernels
