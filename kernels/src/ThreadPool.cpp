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
  // Several pieces for each thread, so that one that starts late is made up for.
  piece_ = std::max(grain, (count - 1) / (std::int64_t{4} * threads_) + 1);
  count_ = count;
  body_ = &body;
  next_ = 0;
  working_ = static_cast<std::uint32_t>(workers_.size());
  ++round_;
  round_.notify_all();
  workOffPieces();
  while (const std::uint32_t left = working_.load()) waitWhile(working_, left);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(std::uint32_t seen) {
  while (true) {
    waitWhile(round_, seen++);
    if (!body_) return;
    workOffPieces();
    --working_;
    working_.notify_one();
  }
}

void ThreadPool::workOffPieces() {
  try {
    for (std::int64_t begin = 0; (begin = next_.fetch_add(piece_)) < count_;) {
      (*body_)(begin, std::min(begin + piece_, count_));
    }
  } catch (...) {
    const std::scoped_lock lock(failureMutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace nom::kernels
