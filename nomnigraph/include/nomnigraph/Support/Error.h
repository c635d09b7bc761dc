// The one exception type of the library. Its message says who refused, what arrived and, where
// that is known, what to do. Checks run in release builds too.
#pragma once

#include <stdexcept>

namespace nom {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace nom
