// What lets a child process go on with its parent's executables, whatever other threads were doing.
#pragma once

#include <mutex>

namespace nom::kernels {

/// Grows in the child at each fork.
unsigned forkGeneration();

/// A mutex that no thread holds during a fork, which waits for it. Hold it briefly.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

}  // namespace nom::kernels
