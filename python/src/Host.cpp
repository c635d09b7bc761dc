#include "Host.h"

#include <cxxabi.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Rules.h"

namespace nom::python {
namespace {

/// In seconds.
constexpr double kBetweenLooks = 0.1, kQuietSeconds = 1;

/// It is no std::exception, so that no handler in the library takes it.
struct Raised {
  nb::python_error error;
};

/// What the library threw at itself, such as to stop a replay, while it passes through Python.
thread_local std::exception_ptr passingThrough;

/// The interpreter is about to end, and with it the library's static data.
std::atomic<bool> isExiting = false;
std::thread::id exitingThread;
std::atomic<int> runningJobs = 0;

void setError(const char* type, const std::string& message, nb::handle detail = nb::none()) {
  const nb::object error =
      helper("_errors", type).attr("_from_library")(printable(message), detail);
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (Raised& raised) {
    raised.error.restore();
  } catch (const repr::Refusal& refusal) {
    setError("Refusal", refusal.what(), nb::int_(static_cast<int>(refusal.cause())));
  } catch (const rules::RulesAtFault& fault) {
    setError("RulesAtFault", fault.what(), nb::cast(fault.names()));
  } catch (const Error& error) {
    setError("Error", error.what());
  } catch (const std::exception&) {
    throw;
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (...) {
    passingThrough = thrown;
    PyErr_SetNone(helper("_errors", "Unwinding").ptr());
  }
}

/// It is read at every checkpoint, so it is the cheapest clock.
double coarseSeconds() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

void leaveIfExiting() {
  if (!isExiting || std::this_thread::get_id() == exitingThread) return;
  PyErr_SetNone(PyExc_SystemExit);
  throw nb::python_error();
}

/// Daemon threads would otherwise compute on while the process takes the library apart.
void stopOtherThreads() {
  exitingThread = std::this_thread::get_id();
  isExiting = true;
  const nb::gil_scoped_release unlocked;
  for (const double end = coarseSeconds() + 5; runningJobs > 0 && coarseSeconds() < end;)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

}  // namespace

nb::object helper(const char* module, const char* name) {
  return nb::module_::import_((std::string("nomnigraph.") + module).c_str()).attr(name);
}

Shared share(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](nb::object* held) {
            if (const nb::detail::cleanup_guard alive{}) held->reset();
            held->release();
            delete held;
          }};
}

void inPython(FunctionRef<void()> work, Native native) {
  const nb::gil_scoped_acquire locked;
  try {
    leaveIfExiting();
    work();
  } catch (nb::python_error& error) {
    if (passingThrough && error.matches(helper("_errors", "Unwinding")))
      std::rethrow_exception(std::exchange(passingThrough, nullptr));
    const auto message = [&] { return nb::cast<std::string>(nb::str(error.value())); };
    if (native == Native::Refusals && error.matches(helper("_errors", "Refusal"))) {
      const int cause = nb::cast<int>(error.value().attr("_cause"));
      throw repr::Refusal(static_cast<repr::Refusal::Cause>(cause), message());
    }
    if (native == Native::Errors && error.matches(helper("_errors", "Error")))
      throw Error(message());
    throw Raised{std::move(error)};
  }
}

Job::Job(std::string what)
    : doing(std::move(what)), start_(coarseSeconds()), nextLook_(start_ + kBetweenLooks) {}

void Job::run(FunctionRef<void()> work) {
  leaveIfExiting();
  std::exception_ptr thrown;
  ++runningJobs;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    work();
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (...) {
    thrown = std::current_exception();
  }
  PyEval_RestoreThread(state);
  --runningJobs;
  if (isShown_) helper("_progress", "show")("", 0.0);
  if (thrown) std::rethrow_exception(thrown);
}

void Job::visit() {
  const double now = coarseSeconds();
  if (now < nextLook_) return;
  nextLook_ = now + kBetweenLooks;
  inPython([&] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (now - start_ < kQuietSeconds) return;
    isShown_ = true;
    helper("_progress", "show")(doing, now - start_);
  });
}

std::pair<std::string, std::string> Task::run(FunctionRef<void()> work) {
  job_.run(work);
  return {printable(text_ + notices_), json.text()};
}

void Task::printVerdict(tasks::Colour /*colour*/, std::string_view word, std::string_view rest) {
  print("{}{}", word, rest);
}

void Task::notice(std::string_view text) { notices_ += fmt::format("Note: {}\n", text); }

void bindHost(nb::module_& /*module*/) {
  // A model that refers to a Python operator forms a cycle that the collector cannot see.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stopOtherThreads));
  ::pthread_atfork(nullptr, nullptr, [] { runningJobs = 0; });
}

}  // namespace nom::python
