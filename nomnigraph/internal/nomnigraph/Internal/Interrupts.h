// Making Ctrl-C wait until no half-made file would be left behind, and letting a host stop long
// work.
#pragma once

#include <utility>

namespace nom {

/// From now on SIGINT, SIGTERM and SIGHUP end the process only once no InterruptHold lives. It is
/// for a program's `main`: a library leaves signals alone. One that is ignored or handled stays so.
void deferInterrupts();

/// Whether a signal is waiting. Long work under a hold should then give up and unwind.
bool isInterrupted();

class InterruptHold {
 public:
  InterruptHold();
  InterruptHold(const InterruptHold&) = delete;
  InterruptHold& operator=(const InterruptHold&) = delete;
  ~InterruptHold();
};

/// While it lives, it is visited at each checkpoint of its thread, and stops the work by throwing.
class Overseer {
 public:
  Overseer() : outer_(std::exchange(current_, this)) {}
  Overseer(const Overseer&) = delete;
  Overseer& operator=(const Overseer&) = delete;
  virtual ~Overseer() { current_ = outer_; }

  /// Long work calls this often, at places from which it can unwind.
  static void checkpoint() {
    if (current_) current_->visit();
  }

 private:
  virtual void visit() = 0;

  static constinit inline thread_local Overseer* current_ = nullptr;
  Overseer* outer_;
};

}  // namespace nom
