// The recursion follows tuples, whose nesting is bounded.
#include "Aliases.h"

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

bool isList(Kind kind) {
  return kind == Kind::List || kind == Kind::IntList || kind == Kind::Sequence;
}
bool isOfList(Storage storage) { return storage % 2 == 1; }

std::string placeOf(NodeRef op, const std::string& file) {
  const std::size_t line = script::originOf(op).line;
  if (line == 0) return nn::describe(op);
  return fmt::format("{} at line {}{}", nn::getName(op), line, file.empty() ? "" : " of " + file);
}

}  // namespace

Refused::Refused(NodeRef op, std::string_view why, const std::string& file)
    : Error(printable(fmt::format("cannot lower {}: {}", placeOf(op, file), why))) {}

Aliases::Aliases(const NNModule& source)
    : file_(source.info.sourceFile), isNeeded_(script::changesAnyValue(source)) {}

void Aliases::adopt(const Item& item, NodeRef origin, const Storages& shared, int depth) {
  if (item->time != 0) return;
  renew(*item, depth);
  for (const Item& each : item->items) adopt(each, origin, shared, depth);
  if (!isNeeded_) return;
  // Numbered by its origin, so that each pass over a loop's body gives the same.
  const Storage own = Storage{origin.id()} * 2;
  if (isList(item->kind)) item->storages.insert(own + 1);
  if (item->kind != Kind::Tensor && item->kind != Kind::Sequence) return;
  item->storages.insert(shared.begin(), shared.end());
  if (shared.empty()) item->storages.insert(own);
}

void Aliases::renew(Object& object, int depth) {
  object.time = clock_;
  object.owner = depth;
}

void Aliases::freeze(const Item& item) {
  frozen_.insert(item->storages.begin(), item->storages.end());
}

Storages Aliases::tensorsOf(const Item& item) const {
  if (!isNeeded_) return {};
  Storages all = item->storages;
  std::erase_if(all, isOfList);
  for (const Item& each : item->items) all.merge(tensorsOf(each));
  return all;
}

void Aliases::requireFresh(const Item& item) const {
  if (lastWrites_.empty()) return;
  for (const Storage storage : item->storages) {
    const auto found = lastWrites_.find(storage);
    if (found == lastWrites_.end() || found->second.time <= item->time) continue;
    throw Refused(found->second.op,
                  fmt::format("it changes memory that {} may share, and that is read afterwards",
                              item->name.empty() ? "another value" : "%" + item->name),
                  file_);
  }
  for (const Item& each : item->items) requireFresh(each);
}

void Aliases::write(Object& object, NodeRef op, int depth) {
  if (object.owner != depth) fail("it changes a value from outside its block under another name");
  ++writeCount_;
  object.time = ++clock_;
  for (const Storage storage : object.storages) {
    if (isOfList(storage) != isList(object.kind)) continue;
    if (frozen_.contains(storage)) {
      fail("it may change an input or a constant, which outlives the run; clone that first");
    }
    lastWrites_[storage] = {clock_, op};
  }
}

}  // namespace nom::transforms::lowering
