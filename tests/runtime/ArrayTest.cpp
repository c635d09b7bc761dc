#include <cmath>
#include <thread>

#include "Arrays.h"
#include "nomnigraph/Converters/Files.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

template <typename T>
constexpr bool kChangesInPlace =
    requires(T x) { std::forward<T>(x) = Array(); } || requires(T x) { std::forward<T>(x) += 1; } ||
    requires(T x) { std::forward<T>(x).assign(1); } ||
    requires(T x) { std::forward<T>(x).addcmul_(1, 1); };
static_assert(kChangesInPlace<const Array&> && !kChangesInPlace<decltype(Array()[0])>);
static_assert(std::is_convertible_v<std::size_t, Axes> && !std::is_convertible_v<double, Axes> &&
              !std::is_convertible_v<bool, Axes>);

TEST_SUITE_BEGIN("arrays");

TEST_CASE("operators broadcast, and take numbers on either side") {
  const Array x = array<double>({1, 2, 4}), column = array<double>({10, 20}, {2, 1});
  CHECK_IS(flatten(x + column), "f64[6] [11, 12, 14, 21, 22, 24]");
  CHECK_IS(1 - x, "f64[3] [0, -1, -3]");
  CHECK_IS(x - 1, "f64[3] [0, 1, 3]");
  CHECK_IS(2.0 / x, "f64[3] [2, 1, 0.5]");
  CHECK_IS(-x * x, "f64[3] [-1, -4, -16]");
  CHECK_IS(pow(x, 2) + pow(2, x), "f64[3] [3, 8, 32]");
  CHECK_IS(where((x > 1) & (x != 4), x, 0), "f64[3] [0, 2, 0]");
  CHECK_IS((x <= 1) | ~(4 > x), "bool[3] [true, false, true]");
  CHECK_IS(clip(x, 1.5, 3), "f64[3] [1.5, 2, 3]");
  CHECK_IS(clip(x, 3 - x, 3), "f64[3] [2, 2, 3]");
  CHECK_IS(array<int>({6, 3}) & 5, "i32[2] [4, 1]");
  CHECK_IS(zeros({0, 3}) + 1, "f32[0,3] []");
  // A number beside float64 is not rounded to float32 on the way.
  CHECK((x * 0.1)[0].item<double>() == 0.1);
}

TEST_CASE("small and large arrays give what the plain evaluator gives") {
  const repr::NNModule module =
      moduleOf("a f32[...]; b f32[...]", "Tanh(a / (b * b + 1)) - 3 * a, Less(a, b), 2 - b");
  for (const std::int64_t size : {0, 1, 7, 128, 300, 16384, 16385}) {
    const Array a = noise({size}, 1, DType::Float32), b = noise({size}, 2, DType::Float32);
    CHECK(difference({(tanh(a / (b * b + 1)) - 3 * a).data(), (a < b).data(), (2 - b).data()},
                     evaluate(module, {{"a", a.data()}, {"b", b.data()}}), 1e-6) == "");
  }
}

TEST_CASE("types are promoted as in PyTorch") {
  const auto one = [](const char* type) { return of(type, {1}); };
  CHECK_IS(one("i32[1]") + 1, "i32[1] [2]");
  CHECK_IS(one("i32[1]") + 0.5, "f32[1] [1.5]");
  CHECK_IS(one("i64[1]") / 2, "f32[1] [0.5]");
  CHECK_IS(one("u8[1]") + one("i8[1]"), "i16[1] [2]");
  CHECK_IS(one("i64[1]") + one("f16[1]"), "f16[1] [2]");
  CHECK_IS(one("bf16[1]") + one("f16[1]"), "f32[1] [2]");
  CHECK_IS(one("f32[1]") + one("f64[]"), "f32[1] [2]");
  CHECK_IS(one("i32[1]") + one("f64[]"), "f64[1] [2]");
  CHECK_IS(one("i32[1]") + one("i64[]"), "i32[1] [2]");
  CHECK_IS(one("bool[1]") + one("bool[1]"), "bool[1] [true]");
  CHECK_IS(one("bool[1]") + 1, "i64[1] [2]");
  CHECK_IS(one("i32[1]") < 1.5, "bool[1] [true]");
  CHECK_IS(sqrt(array<int>({4})), "f32[1] [2]");
  CHECK_IS(floor(array<int>({4})), "i32[1] [4]");
  CHECK_IS(sum(of("u8[2]", {200, 200})), "i64[] 400");
  CHECK_IS(of("f16[1]", {0.125}) * 131072, "f16[1] [16384]");
  CHECK((array<std::int64_t>({1}) + ((1LL << 60) + 1)).item<std::int64_t>() == (1LL << 60) + 2);
  CHECK_IS(clip(one("u8[1]"), scalar(-1), array<int>({5})), "i32[1] [1]");
  CHECK_IS(one("u64[1]") + (UINT64_MAX - 1), "u64[1] [18446744073709551615]");
  CHECK_FAILS(one("i64[1]") + UINT64_MAX, "is not a value of type i64");
  CHECK_FAILS(one("u8[1]") + 300, "Add: 300 is not a value of type u8");
  CHECK_FAILS(one("bool[1]") - one("bool[1]"), "bools cannot be subtracted");
  CHECK_FAILS(mean(one("i32[1]")), "floating type");
}

TEST_CASE("functions have their C library's values") {
  const Array x = scalar(0.75);
  const double logistic = 1 / (1 + std::exp(-0.75));
  const std::vector<std::pair<Array, double>> pairs{
      {abs(-x), 0.75},
      {sign(-x), -1},
      {floor(x), 0},
      {ceil(x - 0.5), 1},
      {round(x + 1.75), 2},
      {sqrt(x), std::sqrt(0.75)},
      {exp(x), std::exp(0.75)},
      {log(x), std::log(0.75)},
      {sin(x), std::sin(0.75)},
      {cos(x), std::cos(0.75)},
      {tan(x), std::tan(0.75)},
      {erf(x), std::erf(0.75)},
      {relu(-x), 0},
      {sigmoid(x), logistic},
      {silu(x), 0.75 * logistic},
      {gelu(x), 0.375 * (1 + std::erf(0.75 / std::sqrt(2)))},
      {softplus(x), std::log1p(std::exp(0.75))},
      {softmax(stack({x, 0 * x}))[0], logistic},
      {logSoftmax(stack({x, 0 * x}))[0], std::log(logistic)}};
  for (const auto& [got, want] : pairs) CHECK(gap(got, scalar(want)) == "");
}

TEST_CASE("reductions, products and shapes") {
  const Array a = array<float>({1, 5, 3, 4, 2, 6}, {2, 3});
  CHECK_IS(sum(a), "f32[] 21");
  CHECK_IS(prod(a, -1), "f32[2] [15, 48]");
  CHECK_IS(mean(a, {0, 1}, true), "f32[1,1]\n[[3.5]]");
  CHECK_IS(max(a, 0) - min(a, 0), "f32[3] [3, 3, 3]");
  CHECK_IS(concat({argmax(a, 1), argmin(a, 1)}), "i64[4] [1, 2, 0, 1]");
  CHECK_IS(matmul(a, transpose(a)), "f32[2,2]\n[[35, 32],\n [32, 56]]");
  CHECK_IS(transpose(a, {-1, 0})[-1], "f32[2] [3, 6]");
  CHECK_IS(squeeze(split(a, 3, 1)[1]), "f32[2] [5, 2]");
  CHECK_IS(slice(flatten(a), 0, -1, 0, -2), "f32[3] [6, 4, 5]");
  CHECK_IS(slice(a[0], 0, -3, -9, -1), "f32[1] [1]");
  CHECK_IS(slice(a[0], 0, -4, -9, -1), "f32[0] []");
  CHECK_IS(take(a, array<int>({2, 0}), 1)[0], "f32[2] [3, 1]");
  CHECK(unsqueeze(a, {0, -1}).shape() == Shape{1, 2, 3, 1});
  CHECK(reshape(zeros({2, 0}), {0, 5}).shape() == Shape{0, 5});
  CHECK_IS(full({2}, 7, DType::Int8) + arange(2), "i64[2] [7, 8]");
}

TEST_CASE("any operator can be called by name") {
  const Array x = array<float>({3, 1, 2});
  const std::vector<Array> top =
      call(2, repr::operatorNamed("TopK"), {x, array<std::int64_t>({2})});
  CHECK_IS(top[0], "f32[2] [3, 2]");
  CHECK_IS(top[1], "i64[2] [0, 2]");
  CHECK_IS(call("Clip", {x, Array(), 2}), "f32[3] [2, 1, 2]");
  CHECK_IS(call("Div", {array<int>({7}), 2}), "i32[1] [3]");
  CHECK_IS(call("Einsum", {x, x}, {{"equation", "i,i->"}}), "f32[] 14");
  CHECK_IS(flatten(call("Conv", {reshape(x, {1, 1, 3}), ones({1, 1, 2})})), "f32[2] [4, 3]");
  CHECK_IS(flatten(call("NonZero", {x > 1})), "i64[2] [0, 2]");
  // Kernels are kept by their attributes too.
  for (const double alpha : {0.5, 0.25})
    CHECK(call("LeakyRelu", {-x}, {{"alpha", alpha}})[1].item<double>() == -alpha);
  const rules::RuleSet rules = rules::parseRules("op acme::Twice(x) = x + x");
  CHECK_IS(call(1, rules.operatorNamed("acme::Twice"), {x})[0], "f32[3] [6, 2, 4]");

  CHECK_FAILS(call("Sigmod", {x}), "did you mean 'Sigmoid'");
  CHECK_FAILS(call("Add", {x}), "lacks its operand 'B'");
  CHECK_FAILS(call("Relu", {x, x}), "at most 1 operand");
  CHECK_FAILS(call("Relu", {x}, {{"alpha", 1}}), "no attribute 'alpha'");
  CHECK_FAILS(call("Identity", {x}, {{"alpha", 1}}), "no attribute 'alpha'");
  CHECK_FAILS(nom::call("If", {true}), "it has blocks");
  CHECK_FAILS(call("SequenceConstruct", {x}), "cannot hold a sequence");
}

TEST_CASE("an error names the operator and its operands' shapes") {
  const Array a = ones({2, 5}), b = ones({5, 2});
  CHECK_FAILS(a / b, "Div(f32[2,5], f32[5,2]): the shapes [2,5] and [5,2] do not broadcast");
  CHECK_FAILS(matmul(a, a), "MatMul(f32[2,5], f32[2,5]): ");
  CHECK_IS(sum(reshape(a, {10})), "f32[] 10");
  CHECK_FAILS(reshape(a, {11}), "cannot reshape f32[2,5] to [11]");
  CHECK_FAILS(sum(a, 2), "ReduceSum(f32[2,5], i64[1]): ");
  CHECK_FAILS(a[2], "Gather(f32[2,5], i64[]): ");
  CHECK_FAILS(split(a, 2, 1), "into 2 equal parts");
  CHECK_FAILS(broadcastTo(a, {5}), "cannot broadcast f32[2,5] to [5]");
  CHECK_FAILS(max(zeros({0})), "no element");
  CHECK_FAILS(call("Div", {array<int>({1}), 0}), "division by zero");
  CHECK_FAILS(a.item<float>(), "f32[2,5] is not a single element");
  CHECK_FAILS(array<float>({1, 2, 3}, {2, 2}), "f32[2,2] takes 16 bytes");
  CHECK_FAILS(tanh(Array()), "this Array is null");
  CHECK_FAILS(a + Array(), "lacks its operand");
  CHECK_FAILS(concat({}), "lacks its operand");
}

TEST_CASE("copies see a change in place, and results do not") {
  const Array x = array<float>({1, 2}), view = reshape(x, {2});
  const std::vector<Array> copies{x};
  (((x += 3) *= x) -= 1) /= 3;
  CHECK_IS(copies[0], "f32[2] [5, 8]");
  CHECK_IS(view, "f32[2] [1, 2]");
  CHECK_IS(x.assign(7), "f32[2] [7, 7]");
  CHECK_FAILS(x += ones({2, 2}), "the result f32[2,2] cannot be stored in f32[2]");
  const Array whole = arange(2);
  CHECK_FAILS(whole /= 2, "a result of type f32 cannot be stored in i64[2]");
  CHECK_IS(x, "f32[2] [7, 7]");
}

TEST_CASE("wrapped memory is read and written where it is") {
  std::vector<double> memory{1, 2};
  const Array x = wrap(memory.data(), {2}), view = reshape(x, {2});
  memory[1] = 5;
  CHECK_IS(x, "f64[2] [1, 5]");
  x.addcmul_(x, x);
  CHECK(memory == std::vector<double>{2, 30});
  CHECK_IS(view, "f64[2] [1, 2]");
  const Array readOnly = wrap(std::as_const(memory).data(), {2});
  CHECK_FAILS(readOnly += 1, "wraps const memory");
  CHECK_FAILS(addcmulOut(x, ones({3}), 1, 1), "cannot be stored in f64[2]");
  CHECK_FAILS(wrap(static_cast<float*>(nullptr), {1}), "null");
}

TEST_CASE("an array prints its ends, and survives a file") {
  CHECK_IS(arange(1001), "i64[1001] [0, 1, 2, ..., 998, 999, 1000]");
  CHECK_IS(reshape(arange(4) * 5, {2, 1, 2}), "i64[2,1,2]\n[[[ 0,  5]],\n\n [[10, 15]]]");
  CHECK_IS(of("i8[1]", {65}), "i8[1] [65]");
  const Scratch folder;
  const Array x = noise({2, 3}, 1);
  saveArray(x, folder / "x.npy");
  CHECK(loadArray(folder / "x.npy").data() == x.data());
  CHECK_FAILS(loadArray(folder / "none.npy"), "none.npy");
}

TEST_CASE("addcmul and addcdiv broadcast three ways, in each form") {
  const Array self = noise({4}, 1), t1 = noise({3, 1}, 2), t2 = noise({2, 1, 1}, 3);
  const Array product = self + 0.3 * t1 * t2, quotient = self + 0.3 * t1 / t2;
  CHECK(product.shape() == Shape{2, 3, 4});
  CHECK(gap(addcmul(self, t1, t2, 0.3), product, 0) == "");
  CHECK(gap(addcdiv(self, t1, t2, scalar(0.3)), quotient, 0) == "");
  CHECK(gap(addcmulOut(zeros({1}, DType::Float64), self, t1, t2, 0.3), product, 0) == "");
  CHECK(gap(addcdivOut(zeros({1}), self, t1, t2, 0.3), quotient.to(DType::Float32), 0) == "");
  const Array first = broadcastTo(self, {2, 3, 4}), second = first * 1;
  CHECK(gap(first.addcmul_(t1, t2, 0.3), product, 0) == "");
  CHECK(gap(second.addcdiv_(t1, t2, 0.3), quotient, 0) == "");
  CHECK_FAILS(self.addcmul_(t1, t2), "addcmul: the result f64[2,3,4] cannot be stored in f64[4]");
  CHECK_FAILS(addcmulOut(t1, self, t1, t2), "cannot be stored in f64[3,1]");
  CHECK_FAILS(addcmul(self, flatten(t1), t2), "[4] and [3] do not broadcast");
}

TEST_CASE("addcmul and addcdiv promote their three operands, and not the value") {
  const Array whole = array<int>({6}), real = array<float>({4});
  CHECK_IS(addcmul(whole, whole, whole, 2), "i32[1] [78]");
  CHECK_IS(addcdiv(whole, whole, real), "f32[1] [7.5]");
  CHECK_IS(addcmul(real, real, scalar(0.5), scalar(2.0)), "f32[1] [8]");
  CHECK_IS(addcmul(whole, whole, scalar(0.5)), "f64[1] [9]");
  // In float16, 300 * 300 would be infinite.
  const Array half = of("f16[1]", {300});
  CHECK_IS(addcdiv(half, half, half, 300), "f16[1] [600]");
  CHECK_FAILS(addcdiv(real, whole, whole), "addcdiv(f32[1], i32[1], i32[1]): tensor1 and tensor2");
  CHECK_FAILS(addcdiv(real, whole > 0, whole), "write self + value * tensor1 / tensor2");
  CHECK_FAILS(addcmul(whole > 0, whole > 0, whole > 0), "bools");
  CHECK_FAILS(addcmul(whole, whole, whole, 0.5), "0.5 is not a value of type i32");
  CHECK_FAILS(addcmul(real, real, real, real), "rank 0");
  CHECK_FAILS(whole.addcmul_(whole, real), "f32 cannot be stored in i32[1]");
}

TEST_CASE("threads compute at once, each under its own stack") {
  const Array x = noise({3, 4}, 1), want = sum(gelu(x), 1);
  const auto compiled = jit([&](const Array& scale) { return sum(gelu(x * scale), 1); });
  Tracer tracer;
  tracer.start();
  std::vector<std::string> gaps(3);
  std::vector<std::thread> threads;
  for (std::string& each : gaps) {
    threads.emplace_back([&] {
      for (int turn = 0; turn < 10; ++turn)
        each += gap(sum(gelu(x), 1), want) + gap(compiled(scalar(1.0)), want);
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(gaps == Names(3));
  CHECK(tracer.values().empty());
}

TEST_CASE("the LSTM example equals the cell as TorchScript, and so does its trace") {
  const Scratch folder;
  const std::vector<std::pair<std::string, Shape>> inputs{
      {"x", {3, 5}}, {"hx", {3, 4}}, {"cx", {3, 4}}, {"wx", {5, 16}}, {"wh", {4, 16}}};
  Feeds feeds;
  for (const auto& [name, shape] : inputs) {
    feeds[name] = randomTensor(DType::Float32, shape, feeds.size());
    saveArray(Array(feeds[name]), folder / (name + ".npy"));
  }
  REQUIRE(folder.run("lstm_example x.npy hx.npy cx.npy wx.npy wh.npy").status == 0);
  const repr::NNModule script = converters::loadModel(folder.write("cell.ir", R"(
graph(%x : Float(3, 5), %hx : Float(3, 4), %cx : Float(3, 4), %wx : Float(5, 16), %wh : Float(4, 16)):
  %one : int = prim::Constant[value=1]()
  %a : Tensor = aten::mm(%x, %wx)
  %b : Tensor = aten::mm(%hx, %wh)
  %all : Tensor = aten::add(%a, %b, %one)
  %i : Tensor, %f : Tensor, %g : Tensor, %o : Tensor = prim::ConstantChunk[chunks=4, dim=1](%all)
  %si : Tensor = aten::sigmoid(%i)
  %sf : Tensor = aten::sigmoid(%f)
  %so : Tensor = aten::sigmoid(%o)
  %tg : Tensor = aten::tanh(%g)
  %kept : Tensor = aten::mul(%sf, %cx)
  %cy : Tensor = aten::addcmul(%kept, %si, %tg, %one)
  %tc : Tensor = aten::tanh(%cy)
  %hy : Tensor = aten::mul(%so, %tc)
  return (%hy, %cy)
)"));
  const std::vector<TensorData> want = compile(script).run(feeds);
  CHECK(difference({loadArray(folder / "hy.npy").data(), loadArray(folder / "cy.npy").data()}, want,
                   1e-5) == "");
  CHECK(difference(evaluate(converters::loadModel(folder / "lstm.onnx"), feeds), want, 1e-5) == "");
}

TEST_SUITE_END();

}  // namespace
}  // namespace nom::test
