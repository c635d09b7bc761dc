// Finding out which quantised elements lie so near the middle of two steps that either is right.
#pragma once

#include "nomnigraph/Internal/Schedule.h"

namespace nom::transforms {

/// While it lives, the checks of this thread move what they quantise by a few roundings first.
class Nudge {
 public:
  /// Two that differ in `sign` alone move each element in opposite ways.
  Nudge(std::uint64_t seed, double sign);
  Nudge(const Nudge&) = delete;
  Nudge& operator=(const Nudge&) = delete;
  ~Nudge();

  /// A step of a back end. It runs the operator if that quantises and a Nudge lives.
  static bool step(KernelCall& call);
  bool wasApplied() const { return wasApplied_; }

 private:
  std::uint64_t seed_;
  double sign_;
  bool wasApplied_ = false;
};

class NudgedBackend final : public kernels::Backend {
 public:
  Step prepare(repr::NodeRef /*op*/) override { return Nudge::step; }
};

}  // namespace nom::transforms
