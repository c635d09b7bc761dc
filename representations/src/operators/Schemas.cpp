// Reads schemas.txt, whose head describes its form.
#include "nomnigraph/Internal/Schemas.h"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <unordered_map>

#include "SchemaText.h"

namespace nom::repr {
namespace {

/// Takes what comes before the separator off `text`, and the separator too.
std::string_view takeUntil(char separator, std::string_view& text) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

std::uint64_t numberIn(std::string_view digits, int base = 10) {
  std::uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  return number;
}

class SchemaTable {
 public:
  SchemaTable() {
    for (std::string_view text = kSchemaText; !text.empty();) {
      std::string_view line = takeUntil('\n', text);
      if (line.starts_with('#')) continue;
      const std::string_view name = takeUntil(' ', line);
      const auto number = static_cast<int>(numberIn(takeUntil(' ', line)));
      if (name == "types") {
        const std::uint64_t tensors = numberIn(takeUntil(' ', line), 16);
        typeSets_.push_back({.tensors = tensors, .sequences = numberIn(line, 16)});
        continue;
      }
      newest = std::max(newest, number);
      Schema& schema = byName[name].emplace_back(Schema{number});
      while (!line.empty()) addWord(schema, takeUntil(' ', line));
    }
  }

  std::unordered_map<std::string_view, std::vector<Schema>> byName;
  int newest = 0;

 private:
  void addWord(Schema& schema, std::string_view word) const {
    const std::string_view name = takeUntil(':', word);
    if (name == "gone") {
      schema.isDeprecated = true;
    } else if (name.starts_with('<') || name.starts_with('>')) {
      const std::string_view variable = takeUntil(':', word);
      Schema::Value value = typeSets_[numberIn(word)];
      value.variable = variable;
      value.name = name.substr(1, name.find_last_not_of("?*"));
      if (name.ends_with('?')) value.count = OperandDef::Count::Optional;
      if (name.ends_with('*')) value.count = OperandDef::Count::Variadic;
      (name.starts_with('<') ? schema.operands : schema.results).push_back(value);
    } else {
      const bool isRequired = word.ends_with('!');
      const std::string_view kind = takeUntil(isRequired ? '!' : '=', word);
      schema.attributes.push_back({name, kind, word, isRequired});
    }
  }

  std::vector<Schema::Value> typeSets_;
};

const SchemaTable& schemaTable() {
  static const SchemaTable& table = *new SchemaTable;
  return table;
}

}  // namespace

bool Schema::Value::allows(const Type& type) const {
  const std::uint64_t allowed = type.kind() == Type::Kind::Sequence ? sequences : tensors;
  const auto bit = static_cast<unsigned>(type.dtype());
  return type.dtype() == DType::Unknown || (bit < 64 && (allowed >> bit & 1) != 0);
}

const Schema::Attribute* Schema::findAttribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::span<const Schema> schemasOf(std::string_view name) {
  const auto found = schemaTable().byName.find(name);
  return found == schemaTable().byName.end() ? std::span<const Schema>() : found->second;
}

int newestOpsetOfSchemas() { return schemaTable().newest; }

const Schema* schemaAt(std::span<const Schema> versions, int opset) {
  for (const Schema& schema : versions | std::views::reverse) {
    if (schema.since <= opset) return &schema;
  }
  return nullptr;
}

}  // namespace nom::repr
