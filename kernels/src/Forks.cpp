#include "nomnigraph/Internal/Forks.h"

#include <pthread.h>

#include <atomic>

namespace nom::kernels {
namespace {

std::atomic<unsigned> generation = 0;
/// Shared by all who hold a ForkSafeMutex, and taken whole for a fork.
pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

void watchForks() {
  [[maybe_unused]] static const int kOnce = ::pthread_atfork(
      [] { ::pthread_rwlock_wrlock(&gate); }, [] { ::pthread_rwlock_unlock(&gate); },
      [] {
        ::pthread_rwlock_init(&gate, nullptr);  // its owner is a thread of the parent
        ++generation;
      });
}

}  // namespace

unsigned forkGeneration() {
  watchForks();
  return generation;
}

void ForkSafeMutex::lock() {
  watchForks();
  ::pthread_rwlock_rdlock(&gate);
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  ::pthread_rwlock_unlock(&gate);
}

}  // namespace nom::kernels
