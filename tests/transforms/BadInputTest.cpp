// Rules and IR text as people save them, at the limits, and as the fuzzers wrote them.
#include <fmt/core.h>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Transformations/Rules.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace converters;

std::string withReplaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string repeated(std::string_view part, std::size_t count) {
  return withReplaced(std::string(count, '.'), ".", part);
}

std::string utf16(const std::string& text, bool isBigEndian = false) {
  std::string bytes;
  for (const char16_t unit : std::filesystem::path(text).u16string()) {
    const auto low = static_cast<char>(unit), high = static_cast<char>(unit >> 8);
    bytes += {isBigEndian ? high : low, isBigEndian ? low : high};
  }
  return bytes;
}

std::vector<std::string> asPeopleSave(const std::string& text) {
  const std::string windows = "\ufeff" + withReplaced(text, "\n", "\r\n");
  return {windows,
          utf16(windows),
          utf16(windows, true),
          withReplaced(text, "\n", "\r"),
          withReplaced(text, " ", "\t"),
          "\n \n" + withReplaced(text, "\n", " \n\t\n"),
          withReplaced(text, " ", "\u00a0"),
          withReplaced(text, " ", "\u202f\u200b"),
          withReplaced(text, "\n", "\n\ufeff")};
}

TEST_CASE("IR text reads the same however it was saved, and its strings stay as they are") {
  const Scratch folder;
  const std::string text =
      "# it's größer\ngraph(%x : Float(n, 2)):\n"
      "  %层😀 : Float(n, 2) = acme::Mix[how=\"a\\\"\u00a0b\"](%x)\n  return (%层😀)\n";
  const std::string clean = printIrText(parseIrText(text));
  CHECK_HAS(clean, R"(%层😀 : Float(n, 2) = acme::Mix[how="a\"\302\240b"](%x))");
  for (const std::string& saved : asPeopleSave(text))
    CHECK(printIrText(loadModel(folder.write("m.ir", saved))) == clean);
  for (const std::string& saved : asPeopleSave(withReplaced(text, "(%x)", "(%y)")))
    CHECK_FAILS(loadModel(folder.write("m.ir", saved)), "%y is not defined");
  CHECK_FAILS(parseIrText("graph(%x):\r\r\n  return (%y)", "m.ir"), "m.ir:3:11");
}

TEST_CASE("a name that holds an unusual space is printed in quotes") {
  const std::string text =
      "graph(%\"a\\302\\240b\" : Float(\"\\377\")):\n  return (%\"a\\302\\240b\")\n";
  CHECK(printIrText(parseIrText(text)) == text);
}

TEST_CASE("rules read the same however they were saved") {
  const std::string text =
      "# it's größer\nrule a:\n  Neg(Neg(x)) => x\nrule b: Abs(x) => acme::F(x, how='\u00a0')\n";
  for (const std::string& saved : asPeopleSave(text)) {
    repr::NNModule module = moduleOf("x f32[2]", "Abs(-(-x))");
    rules::rewrite(module, rules::parseRules(saved));
    CHECK_HAS(printIrText(module), R"(acme::F[how="\302\240"](%x))");
  }
}

TEST_CASE("an encoding that cannot be read is named") {
  const Scratch folder;
  const std::string text = "graph(%x):\n return (%x)";
  for (const auto& each : std::vector<std::pair<std::string, std::string>>{
           {utf16(text), "UTF-16 without a byte-order mark"},
           {utf16(text, true), "UTF-16 without a byte-order mark"},
           {utf16("\ufeff" + text) + "x", "UTF-16, and damaged or cut short"},
           {utf16("\ufeff" + text) + "\x01\xdc", "UTF-16, and damaged"},
           {withReplaced(text, " ", "\xa0"), "t:2: the byte 0xa0 is no printable UTF-8"}}) {
    CHECK_FAILS(loadModel(folder.write("t", each.first)), each.second);
    CHECK_FAILS(rules::RuleSet().load(folder / "t"), each.second);
  }
  CHECK(rules::parseRules("# gr\xf6\xdf"
                          "er\nrule r: Abs(x) => x")
            .rules()
            .size() == 1);
}

TEST_CASE("bytes in IR text that would make a damaged ONNX file are refused") {
  CHECK_FAILS(parseIrText(R"(graph(%x): %y = a::F[a=opaque("zz")](%x) return (%y))"),
              ":1:24: these bytes are damaged");
  CHECK_FAILS(parseIrText(R"(graph(%x): return (%x) with model[model_proto="zzz"])"),
              "these bytes are damaged");
}

TEST_CASE("a comment inside a type is dropped, and so hides nothing when the type is printed") {
  const auto module = converters::parseIrText("graph(%x : acme.Box(# size\n 4)):\n  return (%x)");
  CHECK_HAS(converters::printIrText(module), "graph(%x : acme.Box( 4)):");
  CHECK_FAILS(converters::parseIrText("graph():\n  %k : int = acme::Op[a={#1}]()\n  return (%k)"),
              "a comment cannot stand here");
}

TEST_CASE("a tensor whose elements are in another type's field is refused") {
  const Scratch scratch;
  // One element, a type, and four bytes in the field for floats.
  for (const auto& [type, name] : {std::pair{'\x08', "string"}, {'\x06', "i32"}}) {
    const auto path = scratch.write("t.pb", std::string("\x08\x01\x10") + type + "\x22\x04wxyz");
    CHECK_FAILS(converters::loadTensor(path),
                std::string("it holds floats, but its type is ") + name);
  }
}

TEST_CASE("a Split of the longest axis does not overflow") {
  const auto module =
      parseIrText("graph(%x : Float(9223372036854775807)): %a, %b = onnx::Split(%x) return (%b)");
  CHECK(toString(repr::nn::getType(module.outputs()[0])) == "f32[4611686018427387903]");
}

TEST_CASE("IR text is read up to each limit, and refused beyond it") {
  const auto ranked = [](std::size_t rank) {
    return parseIrText("graph(%x : Float(1" + repeated(", 1", rank - 1) + ")): return (%x)");
  };
  CHECK_NOTHROW(ranked(32));
  CHECK_FAILS(ranked(33), "a rank is at most 32");
  const auto nested = [](std::size_t depth) {
    return parseIrText("graph(%x):" + repeated(" = a::B() block0():", depth) +
                       repeated(" -> ()", depth) + " return (%x)");
  };
  CHECK_NOTHROW(nested(256));
  CHECK_FAILS(nested(257), "blocks nest more than 256 deep");
  CHECK_FAILS(parseIrText("graph(): %c = onnx::Constant[value=Float(72057594037927937){1.}]() "
                          "return (%c)"),
              "too many elements");
}

TEST_CASE("rules are read up to each limit, and refused beyond it") {
  const auto ofLength = [](std::size_t words) {
    return rules::parseRules("rule r: Abs(x) => " + repeated("-", words - 9) + "x");
  };
  CHECK_NOTHROW(ofLength(1000));
  CHECK_FAILS(ofLength(1001), "at most 1000 words and signs");
  const auto nested = [](std::size_t depth) {
    return rules::parseRules("rule r: " + repeated("Abs(", depth) + "x" + repeated(")", depth) +
                             " => x");
  };
  CHECK_NOTHROW(nested(64));
  CHECK_FAILS(nested(65), "nest more than 64");

  const auto chain = [](int length, const std::string& body) {
    std::string text = "op a::F1(x) = -x\n";
    for (int index = 2; index <= length; ++index) {
      text += fmt::format("op a::F{}(x) = {}\n", index,
                          withReplaced(body, "G", fmt::format("a::F{}", index - 1)));
    }
    return rules::parseRules(text);
  };
  CHECK_NOTHROW(chain(32, "G(x)"));
  CHECK_FAILS(chain(33, "G(x)"), "more than 32 deep");
  CHECK_NOTHROW(chain(12, "G(G(x))"));
  CHECK_FAILS(chain(13, "G(G(x))"), "more than 10000 operators");
}

}  // namespace
}  // namespace nom::test
