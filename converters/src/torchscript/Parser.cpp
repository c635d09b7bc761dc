// The grammar of IR text. The recursion follows blocks and subgraphs, whose nesting is bounded.
#include <algorithm>

#include "Syntax.h"
#include "nomnigraph/Internal/PlainText.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Module.h"

namespace nom::torchscript {
namespace {

/// Where the "_0" of "prim::FusionGroup_0" starts, or 0.
std::size_t subgraphNumberAt(const OpSyntax& op) {
  const std::size_t cut = op.kind.rfind('_');
  const bool hasNumber = cut != std::string::npos && isDigits(op.kind.substr(cut + 1));
  return hasNumber && !op.isQuoted && op.kind.starts_with("prim::") ? cut : 0;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text), counted_(startOf(text)) {}

  FileSyntax file() {
    file_.graph = graph(0);
    while (!in_.atEnd()) note();
    return std::move(file_);
  }

 private:
  struct Awaited {
    OpSyntax* op;
    int depth;
  };
  using AwaitedByKind = std::multimap<std::string, Awaited>;

  BlockSyntax graph(int depth) {
    BlockSyntax body{.place = in_.place()};
    if (!in_.takeWord("graph")) in_.failExpecting("'graph'");
    fill(body, depth, "return");

    // The subgraphs of a subgraph come straight after it, and are numbered from 0 again.
    AwaitedByKind awaited;
    findAwaited(body, depth, awaited);
    while (!awaited.empty()) {
      const auto found =
          in_.takeWord("with") ? awaited.find(std::string(in_.word())) : awaited.end();
      if (found == awaited.end()) {
        const OpSyntax& op = *awaited.begin()->second.op;
        throw SyntaxError(op.place, fmt::format("no 'with {} = graph(...)' follows", op.kind));
      }
      in_.expect("=");
      OpSyntax& op = *found->second.op;
      op.subgraph = graph(found->second.depth + 1);
      op.kind.resize(subgraphNumberAt(op));
      awaited.erase(found);
    }
    return body;
  }

  static void findAwaited(BlockSyntax& block, int depth, AwaitedByKind& awaited) {
    for (OpSyntax& op : block.ops) {
      if (subgraphNumberAt(op) != 0) awaited.emplace(op.kind, Awaited{&op, depth});
      for (BlockSyntax& inner : op.blocks) findAwaited(inner, depth + 1, awaited);
    }
  }

  void fill(BlockSyntax& block, int depth, std::string_view ending) {
    if (depth > repr::kMaxBlockDepth) {
      throw SyntaxError(block.place,
                        fmt::format("blocks nest more than {} deep", repr::kMaxBlockDepth));
    }
    block.parameters = values(&Parser::definition);
    in_.expect(":");
    while (!in_.take(ending)) {
      if (!in_.sees("%") && !in_.sees("=") && !in_.sees("None")) {
        in_.failExpecting(fmt::format("an operator or '{}'", ending));
      }
      OpSyntax& op = block.ops.emplace_back();
      readOperator(op);
      while (in_.sees("block")) {
        BlockSyntax& inner = op.blocks.emplace_back(BlockSyntax{.place = in_.place()});
        const std::string label = fmt::format("block{}", op.blocks.size() - 1);
        if (!in_.takeWord(label)) in_.failExpecting("'" + label + "'");
        fill(inner, depth + 1, "->");
      }
      // With its block in line, a FusionGroup is our own.
      const bool isOurs = op.isQuoted || op.kind == "prim::Named" ||
                          (op.kind == "prim::FusionGroup" && !op.blocks.empty());
      if (isScriptKind(op.kind) && !isOurs) file_.isScript = true;
    }
    block.results = values(&Parser::use);
  }

  void readOperator(OpSyntax& op) {
    if (!in_.sees("=")) {
      do {
        op.results.push_back(definition());
      } while (in_.take(","));
    }
    in_.expect("=");
    op.place = in_.place();
    op.line = line_ += static_cast<std::size_t>(std::count(counted_, op.place, '\n'));
    counted_ = op.place;
    op.isQuoted = in_.sees("\"");
    op.kind = in_.name("an operator");
    if (op.isQuoted ? op.kind.empty() : op.kind.find("::") == std::string::npos) {
      throw SyntaxError(op.place, "an operator is named like aten::add or onnx::Add");
    }
    if (in_.sees("[")) op.attributes = attributes();
    op.operands = values(&Parser::use);
    readTail(op);
  }

  void readTail(OpSyntax& op) {
    if (in_.takeAdjacent(",")) {
      in_.expect("scope");
      in_.expect(":");
      const std::string_view line = in_.restOfLine();
      Scanner rest(line);
      if (rest.sees("\"")) {
        op.scope = rest.quoted();
      } else {
        op.scope = tidy(line.substr(0, line.find('#')));
        op.scope.erase(op.scope.find_last_not_of(' ') + 1).erase(0, op.scope.starts_with(' '));
      }
      op.tail = ", scope:" + tidy(line, Comments::Keep);
      return;
    }
    while (in_.takeAdjacent(" ") || in_.takeAdjacent("\t")) {
    }
    if (in_.takeAdjacent("#")) op.tail = " #" + std::string(in_.restOfLine());
  }

  AttributesSyntax attributes() {
    AttributesSyntax all;
    in_.expect("[");
    if (in_.take("]")) return all;
    do {
      const char* place = in_.place();
      std::string name = in_.name("the name of an attribute");
      if (std::ranges::count(all, name, &AttributeSyntax::name) > 0) {
        throw SyntaxError(place, fmt::format("'{}' is given twice", printable(name)));
      }
      in_.expect("=");
      all.push_back({std::move(name), in_.balanced(",]")});
      if (all.back().value.empty()) in_.failExpecting("a value");
    } while (in_.take(","));
    in_.expect("]");
    return all;
  }

  std::vector<ValueSyntax> values(ValueSyntax (Parser::*each)()) {
    std::vector<ValueSyntax> all;
    in_.expect("(");
    if (in_.take(")")) return all;
    do {
      all.push_back((this->*each)());
    } while (in_.take(","));
    in_.expect(")");
    return all;
  }

  ValueSyntax use() {
    ValueSyntax value{.place = in_.place()};
    if (in_.takeWord("None")) return value;
    if (!in_.take("%")) in_.failExpecting("a value, such as %x");
    value.name = in_.name("the name of a value");
    if (value.name.empty()) throw SyntaxError(value.place, "the name of a value cannot be empty");
    return value;
  }

  ValueSyntax definition() {
    ValueSyntax value = use();
    if (value.name.empty() || !in_.take(":")) return value;
    value.type = readType(in_);
    if (value.type.needsScript) file_.isScript = true;
    return value;
  }

  void note() {
    const char* place = in_.place();
    if (file_.isScript || !in_.takeWord("with")) in_.failExpecting("the end of the text");
    if (!in_.sees("%") && !in_.sees("model")) in_.failExpecting("'model' or a value");
    const std::string name = in_.takeWord("model") ? "" : use().name;
    if (!file_.notes.emplace(name, attributes()).second) {
      throw SyntaxError(place, "there is a 'with' for this already");
    }
  }

  Scanner in_;
  FileSyntax file_;
  const char* counted_;
  std::size_t line_ = 1;
};

}  // namespace

bool looksLikeText(std::string_view bytes) {
  if (hasUtf16Mark(bytes)) return true;
  // Whatever the encoding is: plainText is the one to say that it cannot be read.
  std::string start;
  constexpr std::string_view kFirstWord = "graph";
  for (bool inComment = false; const char c : bytes) {
    inComment = c == '#' || (inComment && c != '\n' && c != '\r');
    const bool isSpace = c == ' ' || (c >= '\t' && c <= '\r') || c == 0 || (c & 0x80) != 0;
    if (!inComment && !isSpace) start += c;
    if (start == kFirstWord || !kFirstWord.starts_with(start)) break;
  }
  return start == kFirstWord;
}

FileSyntax parse(std::string_view text) { return Parser(text).file(); }

std::string describePlace(const std::string& fileName, std::string_view text, const char* place) {
  const std::string_view before(startOf(text), place);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto startsCharacter = [](char c) { return (c & 0xc0) != 0x80; };
  return fmt::format("{}:{}:{}", fileName, std::ranges::count(before, '\n') + 1,
                     std::ranges::count_if(line, startsCharacter) + 1);
}

}  // namespace nom::torchscript
