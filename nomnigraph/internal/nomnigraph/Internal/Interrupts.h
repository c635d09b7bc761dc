// Making Ctrl-C wait until no half-made file would be left behind.
#pragma once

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

}  // namespace nom
