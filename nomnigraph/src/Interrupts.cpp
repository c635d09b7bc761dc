#include "nomnigraph/Internal/Interrupts.h"

#include <atomic>
#include <csignal>

namespace nom {
namespace {

// A signal can come to any thread, so blocking it in the one that writes would not do.
std::atomic<int> holds = 0;
std::atomic<int> waiting = 0;

/// Dying of the signal itself, rather than exiting, tells a shell to stop its loop or script too.
void endIfInterrupted() {
  const int number = waiting;
  if (number == 0) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void onInterrupt(int number) {
  waiting = number;
  if (holds == 0) endIfInterrupted();
}

}  // namespace

void deferInterrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = onInterrupt;
    action.sa_flags = SA_RESTART;
    ::sigaction(number, &action, nullptr);
  }
}

bool isInterrupted() { return waiting != 0; }

InterruptHold::InterruptHold() {
  if (holds++ == 0) endIfInterrupted();
}

InterruptHold::~InterruptHold() {
  if (--holds == 0) endIfInterrupted();
}

}  // namespace nom
