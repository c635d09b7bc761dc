// doctest, and checks on messages.
#pragma once

// The library's own toString returns a std::string, which doctest has to convert once more.
#define DOCTEST_CONFIG_DOUBLE_STRINGIFY
#include <doctest/doctest.h>

#include <ostream>
#include <string>
#include <vector>

#include "nomnigraph/Support/Error.h"

namespace nom::test {

using Names = std::vector<std::string>;

/// The message of the nom::Error that `work` throws, or "(no error)".
template <typename Work>
std::string errorOf(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace nom::test

#define CHECK_HAS(text, part) \
  CHECK(doctest::String(std::string(text).c_str()) == doctest::Contains(std::string(part).c_str()))
#define CHECK_FAILS(expression, part) \
  CHECK_HAS(nom::test::errorOf([&] { static_cast<void>(expression); }), part)
