// Seeded property tests, over RapidCheck.
#pragma once

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

#include "Check.h"

namespace nom::test {

/// A number in [least, end), which shrinks towards `least`.
inline int draw(int least, int end) { return *rc::gen::resize(100, rc::gen::inRange(least, end)); }

/// Checks a property that states itself with RC_ASSERT, on the same cases in every run.
template <typename Property>
void checkProperty(int cases, const Property& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = cases;
  rc::detail::TestListenerAdapter silent;
  const auto result =
      rc::detail::checkProperty(rc::detail::toProperty(property), {}, parameters, silent);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  CHECK_MESSAGE(result.template is<rc::detail::SuccessResult>(), message.str());
}

}  // namespace nom::test
