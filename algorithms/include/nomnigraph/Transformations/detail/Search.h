// The backtracking core under every matcher. It does not recurse, and once warm it allocates
// nothing.
//
// A problem says what a goal is and how to try one:
//
//   Attempt attempt(const Goal&, std::uint32_t choice, Search<Goal>&);
//   Mark mark();        // how much is bound so far
//   void undo(Mark);    // forget what was bound after that
//   bool accept();      // all goals are met: is this a match?
//
// `attempt` is called with choice 0, 1, ... for as long as it says that there are more; operand
// orders and the lengths of a star are choices. It binds what it can, and pushes the goals that
// remain. Where it fails is where a problem reports a miss.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace nom::matcher::detail {

struct Attempt {
  bool succeeded = false;
  bool hasMoreChoices = false;
};

template <typename Goal, typename Mark = std::size_t>
class Search {
 public:
  /// The goal pushed last is tried first.
  void push(const Goal& goal) {
    cells_.push_back({goal, agenda_});
    agenda_ = static_cast<std::uint32_t>(cells_.size() - 1);
  }

  /// Works off the pushed goals. On success the problem keeps its bindings; otherwise none stay.
  template <typename Problem>
  bool solve(Problem& problem) {
    const Mark start = problem.mark();
    const bool found = explore(problem);
    if (!found) problem.undo(start);
    clear();
    return found;
  }

  /// Forgets all goals, such as those left by a problem that threw.
  void clear() {
    cells_.clear();
    forks_.clear();
    agenda_ = kEnd;
  }

 private:
  static constexpr std::uint32_t kEnd = UINT32_MAX;

  // The agenda is a list that shares its tails, so a fork restores it by one index.
  struct Cell {
    Goal goal;
    std::uint32_t rest;
  };
  struct Fork {
    std::uint32_t agenda;
    std::uint32_t cells;
    std::uint32_t choice;
    Mark mark;
  };

  template <typename Problem>
  bool explore(Problem& problem) {
    std::uint32_t choice = 0;
    while (true) {
      if (agenda_ == kEnd) {
        if (problem.accept()) return true;
      } else {
        const Fork fork{agenda_, static_cast<std::uint32_t>(cells_.size()), choice + 1,
                        problem.mark()};
        const Cell cell = cells_[agenda_];
        agenda_ = cell.rest;
        const Attempt attempt = problem.attempt(cell.goal, choice, *this);
        if (attempt.hasMoreChoices) forks_.push_back(fork);
        choice = 0;
        if (attempt.succeeded) continue;
      }
      if (forks_.empty()) return false;
      const Fork fork = forks_.back();
      forks_.pop_back();
      problem.undo(fork.mark);
      cells_.erase(cells_.begin() + fork.cells, cells_.end());
      agenda_ = fork.agenda;
      choice = fork.choice;
    }
  }

  std::vector<Cell> cells_;
  std::vector<Fork> forks_;
  std::uint32_t agenda_ = kEnd;
};

}  // namespace nom::matcher::detail
