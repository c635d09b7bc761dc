// Matches `like(p)` at the values of one module, and remembers what each kind of region came to.
#pragma once

#include <map>
#include <unordered_map>

#include "Fit.h"
#include "Meaning.h"
#include "Translation.h"
#include "nomnigraph/Internal/Bindings.h"

namespace nom::rules::detail {

class Like {
 public:
  struct Outcome {
    /// Empty if there is no match. Solved constants last until the next one.
    std::vector<std::pair<Slot, Binding>> names;
    /// How the nearest region differs, and how near it is. 0 if none is worth a word.
    std::string why;
    int nearness = 0;
  };

  /// `result` is what the rule puts in the region's place, or null. A region that is that one
  /// operator already does not match, nor one that computes in a wider type than it would.
  Like(const Meaning& pattern, const Term* result);

  Outcome match(repr::NodeRef root, bool explains);

 private:
  struct Answer {
    meaning::Fit fit;
    std::vector<repr::AttributeValue> chosen;
    const meaning::Formula* formula = nullptr;
  };

  const Answer& answerFor(const meaning::Translation& region, const Shape& sizes);
  const meaning::Formula* patternFor(std::size_t rank,
                                     const std::vector<repr::AttributeValue>& chosen);
  meaning::Question questionFor(const meaning::Translation& region, const meaning::Formula& formula,
                                const Shape& sizes) const;
  /// Most regions that differ do so at the first number.
  bool differsAtOnce(const meaning::Formula& region, std::size_t rank);
  Outcome matchRegion(repr::NodeRef input, const meaning::Translation& region);
  Binding operandFor(const meaning::Solution& solution, const meaning::Translation& region,
                     DType dtype, const Shape& shape);

  const Meaning& pattern_;
  const repr::OpDef* result_;
  bool mayDropCasts_;

  std::map<std::string, std::optional<meaning::Formula>> formulas_;
  std::unordered_map<std::string, Answer> answers_;
  std::unique_ptr<repr::NNModule> solved_;
};

}  // namespace nom::rules::detail
