// grad, vjp and the Recorder.
#include <cmath>
#include <functional>

#include "Arrays.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using Function = std::function<Array(const Array&)>;

TEST_SUITE_BEGIN("arrays");

TEST_CASE("gradients agree with finite differences, with and without jit") {
  const Array x = noise({2, 3}, 1), w = noise({3, 2}, 2), row = noise({3}, 3);
  const std::vector<Function> functions{
      [&](const Array& a) { return tanh(a / (a * a + 2)) - row; },
      [&](const Array& a) { return gelu(matmul(a, w)); },
      [&](const Array& a) { return softmax(transpose(a)) * w; },
      [&](const Array& a) { return mean(a, 0) * max(a, 1, true); },
      [&](const Array& a) { return concat({a[1], flatten(split(a, 3, 1)[2])}); },
      [&](const Array& a) { return where(a > 0, exp(a), take(a, argmax(a, 0)[0])); },
      [&](const Array& a) { return addcmul(a[0], a, unsqueeze(sum(a, 1), 1), 0.5); },
      [&](const Array& a) { return addcdiv(sum(a), a[1], a * a + 1, a[0][0]); },
      [&](const Array& a) {
        const Array twice = a * 2;
        return twice.addcmul_(a, a) *= a;
      }};
  for (const Function& f : functions) {
    INFO((&f - functions.data()));
    CHECK(checkDerivative(f, x).passed);
    const auto gradient = grad([&](const Array& a) { return sum(sin(f(a))); });
    const auto compiled = jit(gradient);
    compiled(x + 1);
    CHECK(gap(compiled(x), gradient(x)) == "");
    CHECK(compiled.traceCount() == 1);
  }
}

TEST_CASE("addcmul and addcdiv sum each gradient to its operand's shape") {
  const Array self = noise({3}, 1), t1 = noise({2, 1}, 2), t2 = noise({2, 3}, 3);
  const Array g = noise({2, 3}, 4);
  const auto [ds, d1, d2] =
      vjp([](auto& a, auto& b, auto& c) { return addcmul(a, b, c, 3); }, self, t1, t2).second(g);
  CHECK(gap(ds, sum(g, 0)) + gap(d1, sum(g * 3 * t2, 1, true)) + gap(d2, g * 3 * t1) == "");
  const auto [es, e1, e2] =
      vjp([](auto& a, auto& b, auto& c) { return addcdiv(a, b, c, 3); }, self, t1, t2).second(g);
  CHECK(gap(es, ds) + gap(e1, sum(g * 3 / t2, 1, true)) + gap(e2, -g * 3 * t1 / (t2 * t2)) == "");
}

TEST_CASE("grad, vjp and jit compose") {
  const auto f = [](const Array& x) { return sin(x) * x; };
  const auto second = grad(grad(f));
  const auto compiled = jit(grad(jit(second)));
  const auto pulled = jit([&](const Array& x) { return vjp(grad(f), x).second(x); });
  for (const double x : {0.5, 1.5, -2.0}) {
    const double curvature = 2 * std::cos(x) - x * std::sin(x);
    CHECK(gap(second(scalar(x)), scalar(curvature)) == "");
    CHECK(gap(pulled(scalar(x)), scalar(x * curvature)) == "");
    CHECK(gap(compiled(scalar(x)), scalar(-3 * std::sin(x) - x * std::cos(x))) == "");
  }
  CHECK(compiled.traceCount() + pulled.traceCount() == 2);
}

TEST_CASE("the gradient of a compiled function is compiled") {
  int runs = 0;
  const Array w = scalar(1.0);
  const auto f = jit([&](const Array& a, const Array& b) {
    ++runs;
    return a > 0 ? w * a * a * b : -a;
  });
  const auto curvature = grad(grad(f));
  const auto both = valueAndGrad<1>(f);
  for (const double a : {1, -1, 2, -2, 3}) {
    const double factor = (w += 1).item<double>();
    CHECK(curvature(scalar(a), scalar(5.0)).item<double>() == (a > 0 ? factor * 10 : 0));
    const auto [value, db] = both(scalar(a), scalar(5.0));
    CHECK(value.item<double>() == (a > 0 ? factor * a * a * 5 : -a));
    CHECK(db.item<double>() == (a > 0 ? factor * a * a : 0));
  }
  CHECK(runs == 4);
}

TEST_CASE("a closure over what an outer grad traces confuses no derivative") {
  const auto ofSum = [](const Array& x) {
    return x * grad([&](const Array& y) { return x + y; })(x);
  };
  const auto ofProduct = [](const Array& x) {
    return x * grad(jit([&](const Array& y) { return x * y * y; }))(x);
  };
  const auto compiled = jit(grad(ofProduct));
  for (const double x : {3, 4, 5}) {
    CHECK(grad(ofSum)(scalar(x)).item<double>() == 1);
    CHECK(compiled(scalar(x)).item<double>() == 6 * x * x);
  }

  Recorder recorder;
  recorder.start();
  const Array x = recorder.variable("x", scalar(1.0));
  const Array slope = recorder.derivative(ofProduct(x), x);
  recorder.execute({{"x", scalar(2.0)}});
  CHECK(slope.item<double>() == 24);
}

TEST_CASE("a pullback keeps the values of its time, and a compiled gradient takes the present") {
  double memory = 2;
  const Array w = scalar(3.0), wrapped = wrap(&memory, {});
  const auto f = [&](const Array& x) { return x * w * wrapped; };
  const auto pullback = vjp(f, w).second;
  const auto compiled = jit(grad(f));
  const auto both = jit([&](const Array& g) { return pullback(g) + w; });
  for (const double value : {3, 4, 5}) {
    CHECK(compiled(w).item<double>() == value * memory);
    CHECK(both(scalar(1.0)).item<double>() == 6 + value);
    w += 1;
    memory += 1;
  }
  CHECK(compiled.traceCount() + both.traceCount() == 2);
}

TEST_CASE("gradients have their arguments' structure, with zeros where nothing flows") {
  const Array a = array<float>({1, 2}), b = scalar(3.0);
  const auto f = [](int power, const std::vector<Array>& list, const Array& other) {
    return sum(pow(list[0], power)) * untraced(other) + sum(list[2] > 0);
  };
  const auto [value, gradients] = valueAndGrad<1, 2>(f)(2, std::vector{a, a, a}, b);
  const auto& [list, other] = gradients;
  CHECK_IS(value, "f64[] 17");
  CHECK_IS(concat(list), "f32[6] [6, 12, 0, 0, 0, 0]");
  CHECK_IS(other, "f64[] 0");
  CHECK_IS(grad([](const Array& x) { return x; })(b), "f64[] 1");
  CHECK_IS(grad([&](const Array&) { return b; })(b), "f64[] 0");

  const auto pull = vjp([](const Array& x) { return std::tuple(x, x > 1, x); }, a).second;
  CHECK_IS(pull({a, a, ones({2})}), "f32[2] [2, 3]");
  CHECK_FAILS(pull({a, a, b}), "the cotangent f64[] does not fit the result f32[2]");
  CHECK_FAILS(grad([](const Array& x) { return x; })(a), "returned f32[2]");
  CHECK_FAILS(grad([](const Array& x) { return x; })(scalar(1)), "i32[], which is not floating");
  CHECK_FAILS(grad<1>([](const Array& x, double y) { return x * y; })(b, 2.0), "to a number");
}

TEST_CASE("at a bound of clip, the gradient passes, also where the bound is an array") {
  const auto f = [](const Array& x, const Array& least) { return sum(clip(x, least, 2)); };
  const auto [dx, dLeast] = grad<0, 1>(f)(array<float>({-1, 0, 1, 2, 3}), scalar(0.0F));
  CHECK_IS(dx, "f32[5] [0, 1, 1, 1, 0]");
  CHECK_IS(dLeast, "f32[] 1");
}

TEST_CASE("wrapped memory that is written between two uses is two values") {
  double memory = 0, next = 0;
  const Array batch = wrap(&memory, {}), w = scalar(1.0);
  const auto loss = [&](const Array& x) {
    Array total = scalar(0.0);
    for (int turn = 0; turn < 2; ++turn) {
      memory = ++next;
      total = total + x * batch;
    }
    return total;
  };
  CHECK_IS(grad(loss)(w), "f64[] 3");
  const auto compiled = jit(loss);
  CHECK_IS(compiled(w), "f64[] 7");
  CHECK_IS(compiled(w), "f64[] 11");

  const auto scaled = [&](const Array& x) { return x * batch; };
  const auto early = vjp(scaled, w).second;
  memory = 10;
  const auto late = vjp(scaled, w).second;
  const auto both = jit([&](const Array& g) { return early(g) + late(g); });
  for (int turn = 0; turn < 2; ++turn) CHECK_IS(both(w), "f64[] 16");

  const auto overwrites = [&](const Array& x) {
    batch += x;
    memory = 0;
    return batch * x;
  };
  CHECK_FAILS(grad(overwrites)(w), "wrap it again");
  CHECK_FAILS(jit(overwrites)(w), "wrap it again");
}

TEST_CASE("a recorder takes another's array as it is at each use") {
  Recorder first, second;
  first.start();
  const Array factor = first.variable("factor", scalar(2.0));
  first.stop();
  second.start();
  const Array x = second.variable("x", scalar(1.0)), early = x * factor;
  second.stop();
  first.execute({{"factor", scalar(3.0)}});
  second.start();
  const Array late = x * factor;
  second.execute({{"x", scalar(10.0)}});
  CHECK_IS(stack({early, late}), "f64[2] [20, 30]");
}

TEST_CASE("the gradient of a dropout uses the mask that was drawn") {
  const Array x = ones({64});
  const auto [y, pullback] = vjp([](const Array& a) { return call("Dropout", {a, 0.5, true}); }, x);
  CHECK(gap(pullback(x), y) == "");
  CHECK(gap(x, y) != "");
}

TEST_CASE("a strict recorder divides equal shapes and single elements, inline or deferred") {
  const Array xs = reshape(arange(10, DType::Float64), {2, 5}), ys = xs * 0.5 + 1;
  const Array two = full({1, 1, 1}, 2, DType::Float64);
  const std::vector<Array> wanted{xs / ys, xs / 2, 2 / ys};
  for (const bool deferred : {false, true}) {
    Recorder recorder({.deferred = deferred, .strict = true});
    recorder.start();
    const Array x = recorder.variable("x", xs), y = recorder.variable("y", ys);
    const Array single = recorder.variable("single", two);
    const std::vector<std::vector<Array>> results{
        {div(x, y), x / y, div(x, ys), x / ys, div(xs, y), xs / y},
        {div(x, 2.0), x / 2.0, x / two, x / single},
        {div(2.0, y), 2.0 / y, two / y, single / y}};
    CHECK((single / array({4.0})).shape() == Shape{1});
    CHECK((array({4.0}) / single).shape() == Shape{1, 1, 1});
    recorder.stop();
    CHECK(results[0][0].hasValue() == !deferred);
    recorder.execute();
    for (std::size_t kind = 0; kind < wanted.size(); ++kind) {
      for (const Array& z : results[kind]) {
        CHECK(gap(z, wanted[kind]) == "");
        // Inline, the derivatives are the same.
        if (!deferred) continue;
        for (const Array& wrt : {x, y, single}) CHECK(recorder.checkDerivative(z, wrt).passed);
      }
    }
  }
}

TEST_CASE("a strict recorder refuses any other broadcast, and goes on") {
  const Array xs = ones({2, 5}), ys = ones({5, 1});
  for (const bool deferred : {false, true}) {
    Recorder recorder({.deferred = deferred, .strict = true});
    recorder.start();
    const Array x = recorder.variable("x", xs), y = recorder.variable("y", ys);
    for (const Array& a : {x, xs}) {
      for (const Array& b : {y, ys}) {
        CHECK_FAILS(a / b, "Div(f32[2,5], f32[5,1]): the shapes differ");
        CHECK_FAILS(div(b, a), "Div(f32[5,1], f32[2,5]): the shapes differ");
      }
    }
    CHECK_FAILS(x + ones({5}), "strict Recorder");
    CHECK_FAILS(addcmul(x, x, ones({2, 1})), "strict Recorder");
    CHECK_FAILS(matmul(y, x), "MatMul(f32[5,1], f32[2,5]): ");
    // A derivative broadcasts as it needs to.
    const Array slope = recorder.derivative(sum(mean(x * x, 1)), x);
    recorder.execute({{"x", xs * 5}});
    CHECK(gap(slope, full({1, 10}, 2), 1e-6) == "");
  }
}

TEST_CASE("a Jacobian is recorded, so it is executed, differentiated and exported") {
  Recorder recorder;
  recorder.start();
  const Array x = recorder.variable("x", array<double>({1, 2})), inner = x * x;
  const Array z = concat({inner * x, sum(inner, 0, true)});
  recorder.stop();
  const Array jacobian = recorder.derivative(z, x), second = recorder.derivative(jacobian, x);
  CHECK(gap(jacobian, array<double>({3, 0, 0, 12, 2, 4}, {3, 2})) == "");
  CHECK(gap(recorder.derivative(z, inner), array<double>({1, 0, 0, 2, 1, 1}, {3, 2})) == "");
  CHECK(gap(recorder.derivative(inner, z), zeros({2, 3}, DType::Float64)) == "");

  const Executable compiled = compile(recorder.module({{"jacobian", jacobian}}));
  x.assign(array<double>({2, 3}));
  recorder.execute();
  CHECK(gap(jacobian, array<double>({12, 0, 0, 27, 4, 6}, {3, 2})) == "");
  CHECK_IS(sum(second, 0), "f64[2] [14, 20]");
  CHECK(gap(Array(compiled.run({{"x", x.data()}})[0]), jacobian) == "");
  CHECK(recorder.checkDerivative(jacobian, x).passed);
  CHECK_FAILS(recorder.derivative(z + 1, x), "`of`, f64[3], is no array of this Recorder");
}

TEST_CASE("the check against finite differences finds a derivative that is off") {
  const auto check =
      checkDerivative([](const Array& x) { return floor(x) + x; }, array<double>({0.5, 1}));
  CHECK(!check.passed);
  CHECK(std::pair(check.row, check.column) == std::pair<std::int64_t, std::int64_t>(1, 1));
  CHECK(check.derivative == 1);
  CHECK(check.estimate == doctest::Approx(500001));
  CHECK(checkDerivative([](const Array& x) { return exp(x); }, array<float>({0.5, 1})).passed);
  CHECK(!checkDerivative([](const Array& x) { return sqrt(x); }, array<double>({-1, 1})).passed);

  const auto passes = jit([](const Array& x) {
    return checkDerivative([](const Array& a) { return floor(a); }, x).passed;
  });
  CHECK(passes(scalar(0.5)));
  CHECK(!passes(scalar(1.0)));
}

TEST_CASE("execute refuses what would go wrong, and changes nothing") {
  Recorder recorder;
  CHECK_FAILS(recorder.variable("x", scalar(1.0)), "call start()");
  recorder.start();
  CHECK_FAILS(recorder.variable("x", DType::Float64, {}), "needs a value");
  const Array x = recorder.variable("x", scalar(1.0)), y = x > 0 ? x * 2 : -x;
  y += 1;
  CHECK(y.item<double>() == 3);
  recorder.execute({{"x", scalar(4.0)}});
  CHECK_FAILS(recorder.execute({{"x", scalar(-1.0)}}), "read the value of the result of Greater");
  CHECK_FAILS(recorder.execute({{"x", scalar(1)}}), "'x' is f64[], but got i32[]");
  CHECK_FAILS(recorder.execute({{"y", scalar(1.0)}}), "there is no variable 'y'");
  CHECK_IS(stack({x, y}), "f64[2] [4, 9]");

  Recorder later({.deferred = true});
  later.start();
  CHECK_FAILS(recorder.execute(), "another trace is running");
  const Array unknown = later.variable("unknown", DType::Float32, {2});
  CHECK_FAILS(bool(sum(unknown) > 0), "has no value yet");
  CHECK_FAILS(call("NonZero", {unknown}), "cannot be deferred");
  later.stop();
  recorder.stop();
  CHECK_FAILS(later.execute(), "the variable 'unknown' has no value");
}

TEST_CASE("the Adam example fits its curve from one trace") {
  const Outcome done = Scratch().run("fit_curve_example");
  CHECK_HAS(done.out, "step 0: loss 0.51");
  CHECK_HAS(done.out, "traces: 1\n");
  CHECK(std::stod(done.out.substr(done.out.rfind(' '))) < 0.05);
}

TEST_SUITE_END();

TEST_CASE("grad, vjp and the Recorder take a user's statements") {
  const rules::RuleSet rules =
      rules::parseRules("grad straight_through: z = Round(x) given dz => x: dz");
  const auto f = [](const Array& x) { return sum(nom::call("Round", {x}) * 3); };
  const Array x = array<float>({0.2F, 1.7F});
  CHECK_IS(grad(f)(x), "f32[2] [0, 0]");
  CHECK_IS(grad(f, rules)(x), "f32[2] [3, 3]");
  CHECK_IS(grad(jit(f), rules)(x), "f32[2] [3, 3]");
  CHECK_IS(vjp(rules, f, x).second(scalar(2.0F)), "f32[2] [6, 6]");
  CHECK(!checkDerivative(f, x, {}, rules).passed);

  Recorder recorder({.rules = rules});
  recorder.start();
  const Array variable = recorder.variable("x", x);
  CHECK(recorder.derivative(f(variable), variable).toVector<float>() == std::vector<float>{3, 3});
}

}  // namespace
}  // namespace nom::test
