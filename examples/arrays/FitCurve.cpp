// Fits a small network to a sine, with Adam built from addcmul and addcdiv. The gradient and the
// whole update are one compiled graph.
#include <nomnigraph/Runtime/Array.h>

#include <iostream>

namespace {

using nom::Array;
using Arrays = std::vector<Array>;

Array predict(const Arrays& weights, const Array& x) {
  return matmul(tanh(matmul(x, weights[0]) + weights[1]), weights[2]);
}

class Adam {
 public:
  explicit Adam(const Arrays& weights) {
    for (const Array& weight : weights) {
      means_.push_back(nom::zeros(weight.shape()));
      squares_.push_back(nom::zeros(weight.shape()));
    }
  }

  void update(const Arrays& weights, const Arrays& gradients) const {
    constexpr double kRate = 0.02, kBeta1 = 0.9, kBeta2 = 0.999, kEpsilon = 1e-8;
    // The count is an array, since a C++ number would be fixed in the trace.
    count_ += 1;
    const Array stepSize = -kRate / (1 - pow(kBeta1, count_));
    const Array correction = sqrt(1 - pow(kBeta2, count_));
    for (std::size_t index = 0; index < weights.size(); ++index) {
      const Array &gradient = gradients[index], &mean = means_[index], &square = squares_[index];
      (mean *= kBeta1) += (1 - kBeta1) * gradient;
      (square *= kBeta2).addcmul_(gradient, gradient, 1 - kBeta2);
      weights[index].addcdiv_(mean, sqrt(square) / correction + kEpsilon, stepSize);
    }
  }

 private:
  Arrays means_, squares_;
  Array count_ = nom::scalar(0.0F);
};

}  // namespace

int main() try {
  constexpr std::int64_t kPoints = 64, kHidden = 12;
  const Array x = reshape(nom::arange(kPoints) * (6.0 / (kPoints - 1)) - 3, {kPoints, 1});
  const Array y = sin(x);

  const Array spread = nom::arange(kHidden, nom::DType::Float32);
  const Arrays weights{reshape(sin(spread * 7 + 1), {1, kHidden}), cos(spread * 3),
                       nom::zeros({kHidden, 1})};
  const auto loss = [&](const Arrays& at) { return mean(pow(predict(at, x) - y, 2)); };

  const Adam adam(weights);
  const auto train = nom::jit([&] {
    const auto [value, gradients] = nom::valueAndGrad(loss)(weights);
    adam.update(weights, gradients);
    return value;
  });
  for (int step = 0; step <= 1000; ++step) {
    const Array value = train();
    if (step % 250 == 0) std::cout << "step " << step << ": loss " << value.item<float>() << '\n';
  }
  std::cout << "traces: " << train.traceCount() << '\n'
            << "largest error: " << max(abs(predict(weights, x) - y)).item<float>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
