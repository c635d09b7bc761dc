// Throwing an Error with a formatted message.
#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "nomnigraph/Support/Error.h"

namespace nom {

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace nom
