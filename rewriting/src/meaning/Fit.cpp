#include "Fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

namespace nom::rules::meaning {
namespace {

using enum Step::Kind;

/// The first probes are of ordinary size, and weights are solved from them.
constexpr std::size_t kSolvingProbes = 6;
constexpr double kMostElements = 1 << 19;
constexpr std::size_t kMostGuesses = 4000;

double noiseAt(std::size_t index) {
  static const Elements kNoise = [] {
    Elements noise(4099);
    std::mt19937_64 random(1);
    std::normal_distribution<double> normal;
    for (double& each : noise) each = normal(random);
    return noise;
  }();
  return kNoise[index % kNoise.size()];
}

Elements numbersOf(const Formula& formula) {
  Elements numbers;
  for (const Step& step : formula.steps) {
    if (step.kind == Number && std::ranges::count(numbers, step.number) == 0)
      numbers.push_back(step.number);
  }
  return numbers;
}

/// A probe is `magnitude * (noise + offset)`.
struct Spread {
  double magnitude, offset;
};

std::vector<Spread> spreadsFor(const Question& question) {
  // Without an offset, a long row would have a mean of almost 0. With a large one, all its
  // exponentials are tiny, or all are huge.
  std::vector<Spread> all{{1, -0.6}, {1, 0}, {2, 0.6}, {0.5, -0.6}, {1, 0},
                          {1, 0.6},  {3, 0}, {3, -9},  {3, 9},      {10, -20}};
  const auto add = [&](double magnitude) {
    all.push_back({magnitude, all[all.size() % 3].offset});
  };
  for (const double magnitude : {10.0, 0.1, 100.0, 1e-2, 1e3, 1e-3, 1e-4, 1e6, 1e-6, 0.0})
    add(magnitude);
  // A tiny constant shows only on inputs of its own size, or of its root's or its inverse's.
  for (const Formula* formula : {&question.region, &question.pattern}) {
    for (const double number : numbersOf(*formula)) {
      const double size = std::abs(number);
      if (size > 0 && size < 1e-4)
        std::ranges::for_each(std::array{size, std::sqrt(size), 3 / size}, add);
    }
  }
  return all;
}

/// Solves `rows * x = last column` in place, for a matrix of sums of squares. NaN if it is
/// singular.
void solveNormalEquations(std::span<double> rows, std::size_t count) {
  const auto at = [&](std::size_t row, std::size_t column) -> double& {
    return rows[row * (count + 1) + column];
  };
  for (std::size_t pivot = 0; pivot < count; ++pivot) {
    const double leading = at(pivot, pivot) > 1e-12 ? at(pivot, pivot) : NAN;
    for (std::size_t column = 0; column <= count; ++column) at(pivot, column) /= leading;
    for (std::size_t row = 0; row < count; ++row) {
      const double factor = row == pivot ? 0 : at(row, pivot);
      for (std::size_t column = 0; column <= count; ++column)
        at(row, column) -= factor * at(pivot, column);
    }
  }
}

/// One search, in one small frame. The two variants differ in what is made up: the dynamic sizes
/// and the signs of the leaves.
class Fitter {
 public:
  Fitter(const Question& question, int variant)
      : question_(question), spreads_(spreadsFor(question)), unknowns_(question.isNumber.size()) {
    chooseShape(variant);
    for (std::size_t index = 0; index < unknowns_.size(); ++index) {
      solved_.push_back(index);
      if (question.pattern.isAffineIn(solved_)) continue;
      solved_.pop_back();
      guessed_.push_back(index);
    }
    if (size_ == 0) return;
    for (const Step& step : question.region.steps) {
      if (step.kind == Leaf) addLeaf(step, variant);
    }
    groups_ = groupsAlong(axes_);
  }

  Fit search() {
    if (size_ == 0) return {"its axes are empty, or too long to probe"};
    Machine region(question_.region, shape_), pattern(question_.pattern, shape_);
    const std::vector<Solution> guesses = guessesFor();
    Fit best{"none of its constants fits"};
    for (std::size_t guess = 0; guess < kMostGuesses; ++guess) {
      Fit found{.solutions = std::vector<Solution>(unknowns_.size()), .axes = axes_};
      std::size_t left = guess;
      bool isPossible = true;
      for (const std::size_t index : guessed_) {
        const Solution& chosen = guesses[left % guesses.size()];
        isPossible = isPossible && (chosen.number || !question_.isNumber[index]);
        assign(found, index, chosen);
        left /= guesses.size();
      }
      if (left > 0) break;
      if (!isPossible) continue;
      solve(found, region, pattern);
      if (found.fits()) compare(found, region, pattern);
      if (found.fits()) return found;
      if (guess == 0 || found.agreed > best.agreed) best = std::move(found);
    }
    return best;
  }

 private:
  /// Axes keep their sizes only where that matters.
  void chooseShape(int variant) {
    const AxisSet reduced = question_.region.reducedAxes() | question_.pattern.reducedAxes();
    for (const Step& step : question_.region.steps)
      axes_ |= step.kind == Leaf || step.kind == Number ? step.axes : 0;
    const bool hasWeights = axes_ != 0;
    const bool needsSizes = question_.region.needsSizes() || question_.pattern.needsSizes();
    double count = 1;
    std::int64_t madeUp = variant == 0 ? 11 : 6;
    shape_ = {1};
    for (AxisSet bit = 1; const std::int64_t real : question_.sizes) {
      const bool isReduced = (reduced & bit) != 0;
      if (!hasWeights && isReduced && real != kAnySize) axes_ |= bit;
      const bool isWeighted = (axes_ & bit) != 0;
      std::int64_t size = isReduced ? std::max<std::int64_t>(madeUp--, 3) : isWeighted ? 3 : 1;
      if (real != kAnySize)
        size = (isReduced && needsSizes) || (isWeighted && !question_.leaves.empty())
                   ? real
                   : std::min(size, real);
      if (isReduced) reducedCount_ *= static_cast<double>(size);
      count *= static_cast<double>(shape_.emplace_back(size));
      bit <<= 1;
    }
    if (count == 0 || count > kMostElements) return;
    shape_[0] = static_cast<std::int64_t>(std::ceil(32 / count));
    size_ = static_cast<std::size_t>(elementCount(shape_));
  }

  /// For each element, its index in a tensor that has these axes alone.
  std::vector<std::size_t> groupsAlong(AxisSet axes) const {
    std::vector<std::size_t> groups(size_);
    std::size_t stride = 1, groupStride = 1;
    for (std::size_t axis = shape_.size(); axis-- > 1;
         stride *= static_cast<std::size_t>(shape_[axis])) {
      if ((axes >> (axis - 1) & 1) == 0) continue;
      const auto length = static_cast<std::size_t>(shape_[axis]);
      for (std::size_t at = 0; at < size_; ++at) groups[at] += at / stride % length * groupStride;
      groupStride *= length;
    }
    return groups;
  }

  void addLeaf(const Step& step, int variant) {
    Elements& elements = leaves_.emplace_back();
    for (const std::size_t at : groupsAlong(step.axes)) {
      const double size = 1 + std::tanh(noiseAt(at + 503 * step.a + 77)) / 2;
      const bool isNegative = (at + static_cast<std::size_t>(variant)) % 2 != 0;
      elements.push_back(!question_.leaves.empty() ? question_.leaves[step.a][at]
                         : isNegative              ? -size
                                                   : size);
    }
  }

  /// For what cannot be solved: the region's own constants, and the usual ways to restate them.
  std::vector<Solution> guessesFor() const {
    Elements numbers = numbersOf(question_.region);
    for (const double each : Elements(numbers)) {
      for (const double restated : {each / reducedCount_, 1 / each, each * each, -each, 0.0, 1.0}) {
        if (std::isfinite(restated) && std::ranges::count(numbers, restated) == 0)
          numbers.push_back(restated);
      }
    }
    if (numbers.empty()) numbers = {0, 1};
    std::vector<Solution> guesses;
    guesses.reserve(leaves_.size() + numbers.size());
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) guesses.push_back({leaf});
    for (const double each : numbers) guesses.push_back({.number = each});
    return guesses;
  }

  void assign(Fit& found, std::size_t index, const Solution& solution) {
    Elements& values = unknowns_[index];
    values.resize(size_);
    for (std::size_t at = 0; at < size_; ++at) {
      values[at] = solution.leaf     ? leaves_[*solution.leaf][at]
                   : solution.number ? *solution.number
                                     : solution.elements[groups_[at]];
    }
    found.solutions[index] = solution;
  }

  struct Probe {
    Elements input, want;
  };

  const Probe& probe(std::size_t index, Machine& region) {
    while (probes_.size() <= index) {
      const std::size_t next = probes_.size();
      Elements input(size_);
      for (std::size_t at = 0; at < size_; ++at)
        input[at] = spreads_[next].magnitude * (noiseAt(at + 613 * next) + spreads_[next].offset);
      Elements want = region.run(input, leaves_);
      probes_.push_back({std::move(input), std::move(want)});
    }
    return probes_[index];
  }

  /// By least squares, for each element of the weights on its own.
  void solve(Fit& found, Machine& region, Machine& pattern) {
    const std::size_t count = solved_.size(), width = count * (count + 1),
                      groups = groups_.back() + 1;
    if (count == 0) return;
    Elements sums(groups * width);
    std::vector<Elements> runs(count + 1);
    for (std::size_t index = 0; index < kSolvingProbes; ++index) {
      const Probe& each = probe(index, region);
      // The last run has all of them at 0.
      for (std::size_t run = 0; run <= count; ++run) {
        for (std::size_t which = 0; which < count; ++which)
          unknowns_[solved_[which]].assign(size_, which == run ? 1 : 0);
        runs[run] = pattern.run(each.input, unknowns_);
      }
      for (std::size_t at = 0; at < size_; ++at) {
        const auto term = [&](std::size_t run) {
          return (run < count ? runs[run][at] : each.want[at]) - runs[count][at];
        };
        for (std::size_t cell = 0; cell < width && std::isfinite(term(count)); ++cell)
          sums[groups_[at] * width + cell] += term(cell / (count + 1)) * term(cell % (count + 1));
      }
    }
    for (std::size_t group = 0; group < groups; ++group)
      solveNormalEquations(std::span(sums).subspan(group * width, width), count);
    for (std::size_t which = 0; which < count; ++which) {
      Elements elements(groups);
      for (std::size_t group = 0; group < groups; ++group)
        elements[group] = sums[group * width + which * (count + 1) + count];
      assign(found, solved_[which], simplest(std::move(elements)));
      if (question_.isNumber[solved_[which]] && !found.solutions[solved_[which]].number)
        found.why = "an attribute would need more than one number";
    }
  }

  Solution simplest(Elements elements) const {
    const auto isNear = [&](double a, double b) {
      return std::abs(a - b) <= question_.tolerance / 2 * std::abs(b) + 1e-12;
    };
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
      if (std::ranges::equal(groups_, leaves_[leaf], [&](std::size_t group, double each) {
            return isNear(elements[group], each);
          }))
        return {leaf};
    }
    const double mean =
        std::reduce(elements.begin(), elements.end()) / static_cast<double>(elements.size());
    if (std::ranges::all_of(elements, [&](double each) { return isNear(each, mean); }))
      return {.number = isNear(mean, std::round(mean)) ? std::round(mean) + 0.0 : mean};
    return {.elements = std::move(elements)};
  }

  void compare(Fit& found, Machine& region, Machine& pattern) {
    std::size_t compared = 0;
    for (; found.agreed < spreads_.size(); ++found.agreed) {
      const double magnitude =
          spreads_[found.agreed].magnitude * std::max(1.0, std::abs(spreads_[found.agreed].offset));
      const auto& [input, want] = probe(found.agreed, region);
      const Elements& got = pattern.run(input, unknowns_);
      Elements sizes;
      for (const double each : want) sizes.push_back(std::isfinite(each) ? std::abs(each) : 0);
      const auto typical = sizes.begin() + std::ssize(sizes) * 3 / 4;
      std::ranges::nth_element(sizes, typical);
      // Where terms cancel, as in the tail of a GELU, only the error beside the input is small.
      const double floor = *typical + 1e-7 * std::min(magnitude, 1.0);
      for (std::size_t at = 0; at < size_; ++at) {
        // A pattern may be a naive formula, which overflows.
        if (!std::isfinite(want[at]) || (magnitude > 10 && !std::isfinite(got[at]))) continue;
        ++compared;
        if (std::abs(got[at] - want[at]) <= question_.tolerance * (std::abs(want[at]) + floor))
          continue;
        found.why = fmt::format(
            "on a probe of size {:g} it gives {:.6g} for {:.6g}, and the pattern {:.6g}", magnitude,
            want[at], input[at], got[at]);
        return;
      }
    }
    // Two kinks close together could hide a narrow window from all probes.
    if (question_.region.count(Larger) > question_.pattern.count(Larger) + 1) {
      found.why = "it has kinks that the pattern lacks";
    } else if (question_.leaves.empty() &&
               !(region.hasCrossedEachKink() && pattern.hasCrossedEachKink())) {
      found.why = "it agrees on all probes, but none reaches beyond a kink";
    } else if (5 * compared < size_ * spreads_.size()) {
      found.why = "too few of its results are finite";
    }
  }

  const Question& question_;
  std::vector<Spread> spreads_;
  Shape shape_;
  std::size_t size_ = 0;
  double reducedCount_ = 1;
  AxisSet axes_ = 0;
  std::vector<std::size_t> groups_, solved_, guessed_;
  std::vector<Elements> leaves_, unknowns_;
  std::vector<Probe> probes_;
};

}  // namespace

Fit fit(const Question& question) {
  Fit first = Fitter(question, 0).search();
  if (!first.fits() || !question.leaves.empty()) return first;
  Fit second = Fitter(question, 1).search();
  if (!second.fits()) return second;
  const auto isSame = [](const Solution& a, const Solution& b) {
    if (a.number && b.number) return std::abs(*a.number - *b.number) <= 1e-6 * std::abs(*a.number);
    return a.leaf == b.leaf && a.number == b.number;
  };
  if (!std::ranges::equal(first.solutions, second.solutions, isSame))
    first.why = "the constants that fit depend on a size or a sign that is not known";
  return first;
}

}  // namespace nom::rules::meaning
