// The parts of the built-in passes.
#pragma once

#include <cstdint>

#include "nomnigraph/Transformations/Passes.h"

namespace nom::transforms {

inline constexpr const char* kDeadCode = "dead_code";
inline constexpr const char* kKnownBranches = "known_branches";
inline constexpr const char* kCollapseShapes = "collapse_shapes";
inline constexpr const char* kSplitSequences = "split_sequences";
inline constexpr const char* kFoldConstants = "fold_constants";
inline constexpr const char* kMergeDuplicates = "merge_duplicates";

enum class Folding : std::uint8_t {
  /// Only what every runtime would compute to the same bits.
  Exact,
  /// Whatever does not make the file larger.
  ForFile,
  /// Also a second arrangement of a weight that is still needed as it is.
  ForRun,
};

/// Computes the operators whose results are known ahead, and sharpens all types on the way.
void foldConstants(repr::Rewriter& rw, Folding folding);
void mergeDuplicates(repr::Rewriter& rw);
/// Replaces an If whose condition is a constant by its branch.
void takeKnownBranches(repr::Rewriter& rw);
void collapseShapes(repr::Rewriter& rw);
void splitSequences(repr::Rewriter& rw);
void respellForFusion(repr::Rewriter& rw);
/// Gives convolutions and pools their dense forms, which keep the channels last.
void moveChannelsLast(repr::Rewriter& rw);
void expandComposite(repr::Edit& edit, repr::NodeRef op);
/// Declines if there are too few.
void replaceResults(repr::Edit& edit, repr::NodeRef op, const std::vector<repr::NodeRef>& results);
/// Drops no-ops, folds constants and merges duplicates, until none of these has anything to do.
void clean(repr::Rewriter& rw, Folding folding);

/// The files of transforms/rules.
const rules::RuleSet& noOpRules();
const rules::RuleSet& simplifyingRules();
/// The rules that compute a convolution's weights anew.
void addConvolutionRules(rules::RuleSet& rules);
/// The one of them that lets a convolution do the padding before it.
const rules::RuleSet& paddingRule();

}  // namespace nom::transforms
