#include "nomnigraph/Graph/detail/Store.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::detail {

void failStale(const char* what, bool isNull) {
  if (isNull) fail("Graph: this reference is null and names no {}", what);
  fail("Graph: this reference was used after its {} was deleted", what);
}

void failForeign(const char* what) { fail("Graph: this {} belongs to another graph", what); }

}  // namespace nom::detail
