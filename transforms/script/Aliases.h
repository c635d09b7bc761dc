// Tells whether a change in place can be made functional.
//
// The changed Object simply gets new contents. Every other one that may share its memory goes
// stale, and lowering is refused if a stale one is ever read. What the caller or the script itself
// owns, an input or a constant, may not be changed at all.
#pragma once

#include <map>

#include "Objects.h"

namespace nom::transforms::lowering {

/// An error that names an operator of the script already.
class Refused : public Error {
 public:
  Refused(NodeRef op, std::string_view why, const std::string& file);
};

class Aliases {
 public:
  explicit Aliases(const repr::NNModule& script);

  /// Registers what is new in `item`, which `origin` stands for, in a block of that depth. It may
  /// share memory with the tensors of `shared`.
  void adopt(const Item& item, NodeRef origin, const Storages& shared, int depth);
  /// Makes an object right as of now, and lets a block of that depth change it.
  void renew(Object& object, int depth);
  void freeze(const Item& item);

  /// The memory of the tensors in `item`.
  Storages tensorsOf(const Item& item) const;
  /// Throws if anything in `item` is stale.
  void requireFresh(const Item& item) const;
  /// Notes that `op`, in a block of that depth, changes the object. Throws if it may not.
  void write(Object& object, NodeRef op, int depth);
  std::size_t writeCount() const { return writeCount_; }

 private:
  struct Write {
    std::uint64_t time;
    NodeRef op;
  };

  const std::string& file_;
  /// Most scripts change nothing, and then nothing is tracked.
  bool isNeeded_;
  std::uint64_t clock_ = 1;
  std::size_t writeCount_ = 0;
  std::map<Storage, Write> lastWrites_;
  Storages frozen_;
};

}  // namespace nom::transforms::lowering
