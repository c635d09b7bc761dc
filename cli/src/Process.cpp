#include "Process.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <exception>
#include <initializer_list>
#include <new>
#include <string_view>

#include "nomnigraph/Internal/Interrupts.h"

namespace nom::cli {
namespace {

bool reportsJson = false;
std::terminate_handler earlierTerminate = nullptr;

void put(int descriptor, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (::write(descriptor, part.data(), part.size()) < 0) return;
  }
}

/// Needs no memory, and is safe in a signal handler.
[[noreturn]] void exitSaying(std::string_view message) {
  static std::atomic_flag isExiting;
  while (isExiting.test_and_set()) ::pause();  // another thread has met the same
  put(STDERR_FILENO, {"nom: ", message, "\n"});
  if (reportsJson) put(STDOUT_FILENO, {"{\n  \"error\": \"", message, "\"\n}\n"});
  ::_exit(1);
}

void onBusError(int number, siginfo_t* info, void* /*context*/) {
  // Inputs are mapped, and this is how reading one fails.
  if (info->si_code == BUS_ADRERR) {
    exitSaying("an input file was cut short or became unreadable while it was in use");
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

/// Memory can also run out where nothing may throw, or while its lack is being reported.
void onTerminate() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    exitSaying("out of memory");
  } catch (...) {
    earlierTerminate();
  }
  earlierTerminate();
}

}  // namespace

void guardProcess(bool wantsJson) {
  reportsJson = wantsJson;
  // So that the write fails instead: a limit on file size is then an error with a message, and a
  // reader that has left does not stop the work before its files are written.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  deferInterrupts();
  struct sigaction action{};
  action.sa_sigaction = onBusError;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
  if (!earlierTerminate) earlierTerminate = std::set_terminate(onTerminate);
}

}  // namespace nom::cli
