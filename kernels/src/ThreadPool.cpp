#include "nomnigraph/Internal/ThreadPool.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "nomnigraph/Internal/Forks.h"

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

class ThreadPool::Crew {
 public:
  explicit Crew(int threads) : threads_(threads) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// False in a child process, which has none of its threads, and must not touch it.
  bool isHere() const { return generation_ == forkGeneration(); }
  void parallelFor(std::int64_t count, std::int64_t grain, Body body);

 private:
  void serve(std::uint32_t seen);
  void workOffPieces();

  int threads_;
  unsigned generation_ = forkGeneration();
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

ThreadPool::ThreadPool(int threads) : threads_(threads), crew_(new Crew(threads)) {}

ThreadPool::~ThreadPool() {
  if (crew_.load()->isHere()) delete crew_.load();
}

ThreadPool::Crew& ThreadPool::crew() {
  Crew* current = crew_.load();
  if (current->isHere()) return *current;
  auto fresh = std::make_unique<Crew>(threads_);
  return crew_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void ThreadPool::parallelFor(std::int64_t count, std::int64_t grain, Body body) {
  if (threads_ == 1 || count < 2 * grain) return body(0, count);
  crew().parallelFor(count, grain, body);
}

ThreadPool::Crew::~Crew() {
  body_ = nullptr;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Crew::parallelFor(std::int64_t count, std::int64_t grain, Body body) {
  if (busy_.test_and_set()) return body(0, count);
  struct Release {
    ~Release() { flag.clear(); }
    std::atomic_flag& flag;
  };
  const Release release{busy_};
  while (std::ssize(workers_) + 1 < threads_) {
    try {
      workers_.emplace_back(&Crew::serve, this, round_.load());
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

void ThreadPool::Crew::serve(std::uint32_t seen) {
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

void ThreadPool::Crew::workOffPieces() {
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
