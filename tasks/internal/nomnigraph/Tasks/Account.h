// What a task says of its work: lines for people, and the same facts as JSON.
#pragma once

#include <fmt/core.h>

#include <chrono>
#include <string>
#include <string_view>

#include "nomnigraph/Support/Error.h"
#include "nomnigraph/Tasks/Json.h"

namespace nom::tasks {

/// A request that makes no sense whatever the model is.
class UsageError : public Error {
 public:
  using Error::Error;
};

enum class Colour : char { Red = '1', Green = '2', Yellow = '3' };

class Account {
 public:
  virtual ~Account() = default;

  /// A line of the report.
  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    printLine(fmt::format(format, std::forward<Args>(args)...));
  }
  /// A line of the report that starts with a word in colour.
  virtual void printVerdict(Colour colour, std::string_view word, std::string_view rest) = 0;
  /// A remark beside the report.
  virtual void notice(std::string_view text) = 0;
  /// What the task is busy with, such as "verifying".
  virtual void doing(std::string what) = 0;

  Json json;

 private:
  virtual void printLine(const std::string& line) = 0;
};

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace nom::tasks
