#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Script.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

/// The body starts at line 2. Constants are spelled as their values: %0, %-1, %0.5, %True, %None.
NNModule scriptOf(const std::string& body) {
  std::string text =
      "graph(%x : Tensor, %i : Tensor, %n : int): %None : NoneType = prim::Constant()";
  const auto define = [&](const std::string& name, const char* type, const std::string& value) {
    text += " %" + name + " : " + type + " = prim::Constant[value=" + value + "]()";
  };
  for (const char* value : {"-1", "0", "1", "2", "3"}) define(value, "int", value);
  define("0.5", "float", "0.5");
  define("True", "bool", "1");
  define("False", "bool", "0");
  define("last", "int[]", "[-1]");
  return converters::parseIrText(text + "\n" + body);
}

Feeds samples() {
  return {{"x", tensor("f32[2,3]", {1, -2, 3, 4, 5, -6})},
          {"i", tensor("i32[3]", {-7, 2, 7})},
          {"n", tensor("i64[]", {2})}};
}

/// Its results, which must be the same with fixed sizes and with dynamic ones by way of ONNX.
std::string run(const std::string& body) {
  const NNModule script = scriptOf(body);
  const auto results =
      compile(transforms::lowerScript(script, {samples(), true}), {.threads = 1}).run(samples());
  const std::string file = converters::serializeOnnx(transforms::lowerScript(script, {samples()}));
  CHECK(difference(evaluate(converters::parseOnnx(file), samples()), results, 1e-6) == "");
  std::string shown;
  for (const TensorData& each : results) {
    shown += (shown.empty() ? "" : "; ") + toString(each) + " " + elementsToString(each, 20);
  }
  return shown;
}

std::string value(const std::string& call) { return run("%y = " + call + " return (%y)"); }

TEST_CASE("aten arithmetic scales by alpha and promotes as PyTorch does") {
  CHECK(value("aten::sub(%x, %i, %2)") == "f32[2,3] [15, -6, -11, 18, 1, -20]");
  CHECK(value("aten::rsub(%i, %1, %2)") == "i32[3] [15, -3, -13]");
  CHECK(value("aten::mul(%i, %0.5)") == "f32[3] [-3.5, 1, 3.5]");
  CHECK(value("aten::div(%i, %2)") == "f32[3] [-3.5, 1, 3.5]");
  CHECK(value("aten::floor_divide(%i, %n)") == "i32[3] [-4, 1, 3]");
  CHECK(value("aten::remainder(%x, %3)") == "f32[2,3] [1, 1, 0, 1, 2, -0]");
  CHECK(value("aten::addcmul(%x, %x, %i, %0.5)") == "f32[2,3] [-2.5, -4, 13.5, -10, 10, -27]");
  CHECK(value("aten::where(%i, %1, %0.5)") == "f32[3] [1, 1, 1]");
  CHECK(value("aten::div(%1, %n)") == "f64[] 0.5");
  CHECK(run("%s = aten::sum(%i, %None) %y = aten::add(%i, %s, %1) return (%s, %y)") ==
        "i64[] 2; i32[3] [-5, 4, 9]");
  CHECK(run("%h : Double() = prim::Constant[value={0.5}]() %y = aten::mul(%i, %h) "
            "%z : Double(3) = aten::mul(%i, %h) return (%y, %z)") ==
        "f32[3] [-3.5, 1, 3.5]; f64[3] [-3.5, 1, 3.5]");
  CHECK_FAILS(value("aten::addcdiv(%x, %i, %i, %1)"), "both integral");
}

TEST_CASE("aten reductions and layers") {
  CHECK(value("aten::sum(%x, %last, %True, %None)") == "f32[2,1] [2, 3]");
  CHECK(value("aten::var(%x, %last, %True, %False)") == "f32[2] [6.3333335, 37]");
  CHECK(value("aten::max(%x)") == "f32[] 5");
  CHECK(run("%v, %at = aten::min(%x, %0, %False) return (%v, %at)") ==
        "f32[3] [1, -2, -6]; i64[3] [0, 0, 1]");
  CHECK(run("%s = aten::sign(%x) %y = aten::argmax(%s, %1, %True) return (%y)") ==
        "i64[2,1] [0, 0]");
  CHECK(value("aten::argmax(%x, %None, %False)") == "i64[] 4");
  CHECK(value("aten::triu(%x, %1)") == "f32[2,3] [0, -2, 3, 0, 0, -6]");
  CHECK(value("aten::linear(%x, %x, %None)") == "f32[2,2] [14, -24, -24, 77]");
  CHECK(run("%t = aten::t(%x) %b = aten::select(%x, %1, %0) "
            "%y = aten::addmm(%b, %x, %t, %2, %0.5) return (%y)") == "f32[2,2] [9, -4, -10, 46.5]");
  CHECK(run("%p = aten::slice(%x, %1, %0, %2, %1) %s : int[] = prim::ListConstruct(%2) "
            "%y = aten::layer_norm(%p, %s, %None, %None, %0, %True) return (%y)") ==
        "f32[2,2] [1, -1, -1, 1]");
}

TEST_CASE("aten movement follows dynamic sizes") {
  CHECK(value("aten::slice(%x, %-1, %None, %None, %2)") == "f32[2,2] [1, 3, 4, -6]");
  CHECK(run("%l = aten::chunk(%x, %2, %1) %a, %b = prim::ListUnpack(%l) "
            "%m : Tensor[] = prim::ListConstruct(%b, %a) %y = aten::cat(%m, %-1) return (%y)") ==
        "f32[2,3] [3, 1, -2, -6, 4, 5]");
  CHECK(run("%l = aten::chunk(%x, %2, %1) %y = aten::__getitem__(%l, %-1) return (%y)") ==
        "f32[2,1] [3, -6]");
  CHECK(run("%k : int = aten::size(%x, %1) %s : int[] = prim::ListConstruct(%k, %-1) "
            "%v = aten::view(%x, %s) %y = aten::transpose(%v, %0, %-1) return (%y)") ==
        "f32[2,3] [1, 3, 5, -2, 4, -6]");
}

TEST_CASE("sizes stay dynamic unless a rank depends on them") {
  const auto inputOf = [](const char* call) {
    const NNModule script = scriptOf(std::string("%y = ") + call + " return (%y)");
    return toString(nn::getType(transforms::lowerScript(script, {samples()}).inputs()[0]));
  };
  CHECK(inputOf("aten::relu(%x)") == "f32[?,?]");
  CHECK(inputOf("aten::squeeze(%x)") == "f32[2,3]");
}

TEST_CASE("branches and loops carry tuples, numbers and growing lists") {
  CHECK(run(R"(
    %list : Tensor[] = prim::ListConstruct()
    %sum : int = prim::Loop(%3, %True, %0)
      block0(%t : int, %s : int):
        %isSkipped : bool = aten::eq(%t, %1)
        %pair : (int, NoneType) = prim::If(%isSkipped)
          block0():
            %p = prim::TupleConstruct(%s, %None)
            -> (%p)
          block1():
            %column = aten::select(%i, %0, %t)
            %same = aten::append(%list, %column)
            %more : int = aten::add(%s, %n)
            %q = prim::TupleConstruct(%more, %None)
            -> (%q)
        %next : int = prim::TupleIndex(%pair, %0)
        -> (%True, %next)
    %y = aten::stack(%list, %0)
    %both = prim::TupleConstruct(%y, %sum)
    return (%both))") == "i32[2] [-7, 7]; i64[] 4");
}

TEST_CASE("a loop may change the shape that it carries") {
  CHECK(run(R"(
    %first = aten::slice(%i, %0, %0, %1, %1)
    %y, %size = prim::Loop(%n, %True, %first, %0)
      block0(%t : int, %h : Tensor, %old : int):
        %l : Tensor[] = prim::ListConstruct(%h, %h)
        %longer = aten::cat(%l, %0)
        %k : int = aten::size(%h, %0)
        -> (%True, %longer, %k)
    return (%y, %size))") == "i32[4] [-7, -7, -7, -7]; i64[] 2");
}

TEST_CASE("a change in place is made functional where nothing else can see it") {
  CHECK(run(R"(
    %z = aten::neg(%i)
    %before = aten::mul(%z, %1)
    %r = aten::relu_(%z)
     = prim::Loop(%n, %True)
      block0(%t : int):
        %u = aten::add_(%z, %1, %1)
        -> (%True)
    return (%before, %z, %r))") == "i32[3] [7, -2, -7]; i32[3] [9, 2, 2]; i32[3] [9, 2, 2]");
}

TEST_CASE("a change in place that something else can see is refused by name and line") {
  CHECK_FAILS(run("%y = aten::relu_(%x) return (%y)"),
              "aten::relu_ at line 2: it may change an input");
  CHECK_FAILS(run("%z = aten::neg(%x) %v = aten::t(%z)\n%w = aten::relu_(%v) return (%z)"),
              "aten::relu_ at line 3: it changes memory that %z may share");
  // The view is read before the change in the text, and after it on the second trip.
  CHECK_FAILS(run(R"(%z = aten::neg(%x) %v = aten::t(%z) %zero = aten::sum(%v, %None)
    %y = prim::Loop(%n, %True, %zero)
      block0(%t : int, %s : Tensor):
        %seen = aten::sum(%v, %None)
        %u = aten::mul_(%z, %2)
        -> (%True, %seen)
    return (%y))"),
              "aten::mul_ at line 6");
  CHECK_FAILS(run(R"(%z = aten::neg(%x) %c : bool = aten::gt(%n, %1)
    %either = prim::If(%c) block0(): -> (%z) block1(): %o = aten::abs(%x) -> (%o)
    %u = aten::mul_(%either, %2)
    return (%z))"),
              "aten::mul_ at line 4");
}

TEST_CASE("a backward graph sums broadcasts away, and skips undefined gradients") {
  CHECK(run(R"(
    %zero = prim::AutogradZero()
    %unused = prim::GradOf[name="aten::neg"](%zero)
      block0():
        %never = aten::neg(%zero)
        -> (%never)
    %a, %b = prim::GradOf[name="aten::add"](%x)
      block0():
        %size : int[] = aten::size(%i)
        %rows = aten::_grad_sum_to_size(%x, %size)
        %one : int = aten::sub(%n, %1)
        %computed : int[] = prim::ListConstruct(%n, %one)
        %columns = aten::_grad_sum_to_size(%x, %computed)
        -> (%rows, %columns)
    %c = prim::AutogradAdd(%unused, %a)
    %d = prim::AutogradAdd(%b, %b)
    %e, %f = prim::DifferentiableGraph_0(%d)
    return (%c, %e, %f)
  with prim::DifferentiableGraph_0 = graph(%0 : Tensor):
    %1, %2 = prim::ConstantChunk[chunks=2, dim=0](%0)
    return (%2, %1))") == "f32[3] [5, 3, -3]; f32[1,1] [6]; f32[1,1] [4]");
}

TEST_CASE("what cannot be lowered is refused by name and line") {
  CHECK_FAILS(value("aten::fft_fft(%x)"), "cannot lower aten::fft_fft at line 2");
  CHECK_FAILS(value("aten::mul(%x, %x, %x)"), "no form of it with 3 operands");
  CHECK_FAILS(value("aten::softmax(%x, %n, %None)"), "operand 2 is computed at run time");
  CHECK_FAILS(value("aten::view(%x, %3)"), "operand 2 is a number");
  CHECK_FAILS(value("aten::dropout(%x, %0.5, %True)"), "training mode");
  CHECK_FAILS(value("prim::Constant[value=<Tensor>]()"), "does not hold its whole value");
  CHECK_FAILS(value("prim::CallFunction(%None, %x)"), "inlined_graph");
}

TEST_CASE("compile takes a script, whose untyped inputs are float32") {
  const NNModule script =
      converters::parseIrText("graph(%x : Tensor): %y = aten::neg(%x) return (%y)");
  const Executable executable = compile(script, {.threads = 1});
  CHECK(difference(executable.run({{"x", tensor("f32[1]", {2})}})[0], tensor("f32[1]", {-2})) ==
        "");
  CHECK_FAILS(executable.run({{"x", tensor("i32[1]", {2})}}), "must be f32");
}

}  // namespace
}  // namespace nom::test
