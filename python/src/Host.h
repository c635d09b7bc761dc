// Living in the interpreter: its lock, its exceptions, its text, and calls back into it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <string>

#include "nomnigraph/Internal/Interrupts.h"
#include "nomnigraph/Tasks/Account.h"

namespace nb = nanobind;

/// Names in a model need not be UTF-8, so other bytes are escaped as Python does it for file names.
template <>
struct nb::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object encoded =
        steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) return PyErr_Clear(), false;
    value.assign(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    return true;
  }
  static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  }
};

namespace nom::python {

/// A name in one of the package's own modules, such as ("_arrays", "to_dtype").
nb::object helper(const char* module, const char* name);

/// `object` as a T, or a TypeError that says what it was given for.
template <typename T>
T castFor(const char* what, nb::handle object) {
  T value{};
  if (nb::try_cast(object, value)) return value;
  nb::raise_type_error("%s cannot be %.200s", what, nb::repr(object).c_str());
}

/// A Python object that any thread may copy and drop, without the lock.
using Shared = std::shared_ptr<const nb::object>;
Shared share(nb::handle object);

/// Which of the package's exceptions mean something to the library when they leave a callback.
enum class Native : std::uint8_t { None, Refusals, Errors };

/// Takes the lock, and runs code that calls Python. What Python raises unwinds the library as a
/// type that nothing there catches, and comes out as itself.
void inPython(FunctionRef<void()> work, Native native = Native::None);

/// Runs long work without the lock. Now and then it answers Ctrl-C and shows progress.
class Job final : private Overseer {
 public:
  explicit Job(std::string what);
  void run(FunctionRef<void()> work);

  std::string doing;

 private:
  void visit() override;

  double start_, nextLook_;
  bool isShown_ = false;
};

/// A job that gathers a report.
class Task final : public tasks::Account {
 public:
  explicit Task(std::string what) : job_(std::move(what)) {}
  /// Returns the report's text, and its facts as JSON.
  std::pair<std::string, std::string> run(FunctionRef<void()> work);

  void printVerdict(tasks::Colour colour, std::string_view word, std::string_view rest) override;
  void notice(std::string_view text) override;
  void doing(std::string what) override { job_.doing = std::move(what); }

 private:
  void printLine(const std::string& line) override { text_ += line + "\n"; }

  Job job_;
  std::string text_, notices_;
};

void bindHost(nb::module_& module);
void bindViews(nb::module_& module);
void bindBuilding(nb::module_& module);
void bindExtensions(nb::module_& module);
void bindTasks(nb::module_& module);

}  // namespace nom::python
