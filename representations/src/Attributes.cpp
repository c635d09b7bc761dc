#include "nomnigraph/Representations/Attributes.h"

#include "nomnigraph/Internal/Text.h"

namespace nom::repr {
namespace {

struct Show {
  std::string operator()(std::monostate /*none*/) const { return "none"; }
  std::string operator()(std::int64_t value) const { return std::to_string(value); }
  std::string operator()(double value) const {
    // Most came from a float, whose shortest spelling is the one that its author typed.
    const auto narrowed = static_cast<float>(value);
    return narrowed == value ? fmt::format("{}", narrowed) : fmt::format("{}", value);
  }
  std::string operator()(const std::string& text) const { return '"' + text + '"'; }
  std::string operator()(const TensorData& tensor) const { return elementsToString(tensor); }
  std::string operator()(const AttributeRef& ref) const { return "@" + ref.name; }
  template <typename T>
  std::string operator()(const std::vector<T>& items) const {
    return "[" + join(items, ", ", *this) + "]";
  }
};

}  // namespace

std::string toString(const AttributeValue& value) { return std::visit(Show{}, value); }

}  // namespace nom::repr
