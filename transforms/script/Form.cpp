// The recursion follows tuples, whose nesting is bounded.
#include "Form.h"

#include "nomnigraph/Internal/Fail.h"

namespace nom::transforms::lowering {

using namespace repr;

bool Form::widen(const Item& item, const Aliases& aliases) {
  if (item->kind == Kind::Unset) return false;
  const Kind own = item->kind == Kind::List ? Kind::Sequence : item->kind;
  bool changed = kind == Kind::Unset;
  if (changed) {
    kind = own;
    text = item->text;
    parts.resize(own == Kind::Tuple ? item->items.size() : 0);
  }
  if (kind != own || text != item->text ||
      (own == Kind::Tuple && parts.size() != item->items.size())) {
    fail("only a run could tell whether a value is {} or {}", describe(kind), describe(own));
  }
  if (own == Kind::Tuple) {
    for (std::size_t index = 0; index < parts.size(); ++index) {
      changed = parts[index].widen(item->items[index], aliases) || changed;
    }
    return changed;
  }
  const std::size_t known = storages.size();
  storages.insert(item->storages.begin(), item->storages.end());
  storages.merge(aliases.tensorsOf(item));
  changed = changed || storages.size() != known;

  const Type more = own == Kind::Sequence ? elementType(*item)
                    : item->value         ? nn::getType(item->value)
                                          : Type();
  if (more.kind() == Type::Kind::Unknown) return changed;
  // A type only ever loses its rank or a size, which its spelling shows; but "?" may have a name.
  const auto measure = [](const Type& of) {
    std::string shown = toString(of);
    for (const Dim& dim : of.hasRank() ? of.dims() : Dims()) shown += dim.isUnknown() ? 'u' : 'k';
    return shown;
  };
  const std::string before = measure(type);
  type = commonType(type, more);
  return changed || measure(type) != before;
}

void Form::pack(Builder& e, const Item& item, Nodes& values) const {
  const bool isUnset = item->kind == Kind::Unset;
  if (kind == Kind::Tuple) {
    for (std::size_t index = 0; index < parts.size(); ++index) {
      parts[index].pack(e, isUnset ? item : item->items[index], values);
    }
  } else if (kind == Kind::Sequence) {
    values.push_back(asSequence(e, *item, type.dtype()));
  } else if (type.kind() != Type::Kind::Unknown && !isUnset) {
    values.push_back(item->value);
  } else if (type.kind() != Type::Kind::Unknown) {
    // Nothing reads it, but the sizes that are known must hold for it too.
    Ints shape;
    for (const Dim& dim : type.hasRank() ? type.dims() : Dims()) {
      shape.push_back(dim.constant().value_or(1));
    }
    values.push_back(e.op("Expand", {e.integer(0, type.dtype()), e.ints(shape)}));
  }
}

Item Form::unpack(FunctionRef<NodeRef(const Type&)> next) const {
  if (kind == Kind::Tuple) {
    Items items;
    for (const Form& part : parts) items.push_back(part.unpack(next));
    return container(kind, std::move(items));
  }
  Item item = make(kind);
  item->text = text;
  item->storages = storages;
  if (kind == Kind::Sequence) {
    item->element = type;
    item->value =
        next(Type::sequenceOf(type.dtype() == DType::Unknown ? DType::Float32 : type.dtype()));
  } else if (type.kind() != Type::Kind::Unknown) {
    item->value = next(type);
  }
  return item;
}

}  // namespace nom::transforms::lowering
