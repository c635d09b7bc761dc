// A trace that keeps its arrays alive: it can be run again on new values, and differentiated.
//
//   nom::Recorder recorder;
//   recorder.start();
//   const nom::Array x = recorder.variable("x", nom::array<double>({1, 2, 3}));
//   const nom::Array y = recorder.variable("y", nom::array<double>({4, 5, 6}));
//   const nom::Array z = x / y;
//   std::cout << z;  // f64[3] [0.25, 0.4, 0.5]
//   recorder.stop();
//   recorder.execute({{"y", nom::array<double>({2, 2, 2})}});
//   std::cout << z;  // f64[3] [0.5, 1, 1.5]
//
// All but its variables are constants. An operation that throws leaves it usable.
#pragma once

#include <cstdint>
#include <string>

#include "nomnigraph/Runtime/Tracing.h"

namespace nom {

struct RecorderOptions {
  /// What depends on a variable has a type and a shape, but no value until `execute`.
  bool deferred = false;
  /// Pointwise operands must have one shape, but for those with a single element. Such an operand
  /// has no say in the result's shape; if all are such, it is that of the last one with axes.
  bool strict = false;
  /// As in TraceOptions.
  bool ignoreReadings = false;
  /// Its `grad` statements come before the built-in ones.
  rules::RuleSet rules;
};

struct DerivativeCheckOptions {
  /// 0 stands for a default: 1e-6 and 1e-6 if all is float64, else 1e-2 and 1e-2. The step grows
  /// with an element beyond 1.
  double step = 0, tolerance = 0;
};

/// A Jacobian beside central differences, at the entry where they are furthest apart.
struct DerivativeCheck {
  bool passed = true;
  /// Their difference, over the larger of 1 and `estimate`.
  double error = 0;
  std::int64_t row = 0, column = 0;
  double derivative = 0, estimate = 0;
};

class Recorder : public Tracer {
 public:
  explicit Recorder(RecorderOptions options = {});
  const RecorderOptions& options() const { return options_; }

  Array variable(const std::string& name, const Array& value) { return input(name, value); }
  /// Without a value, which only a deferred recorder allows.
  Array variable(const std::string& name, DType dtype, const Shape& shape);

  /// Gives these variables new values, computes everything again, and updates the recorded arrays.
  /// Throws, with nothing changed, if a value does not fit or is lacking, or if something that the
  /// program read before it went on recording would now differ.
  void execute(const NamedArrays& values = {});

  /// The Jacobian, of shape [of.size(), wrt.size()]. `wrt` may be any recorded array. The result
  /// is recorded too, so `execute` updates it and it can be differentiated again.
  Array derivative(const Array& of, const Array& wrt);
  /// At the present values. Records nothing.
  DerivativeCheck checkDerivative(const Array& of, const Array& wrt,
                                  const DerivativeCheckOptions& options = {}) const;

 private:
  RecorderOptions options_;
};

/// The same check for a function at a point.
DerivativeCheck checkDerivative(FunctionRef<Array(const Array&)> f, const Array& x,
                                const DerivativeCheckOptions& options = {},
                                const rules::RuleSet& rules = {});

}  // namespace nom
