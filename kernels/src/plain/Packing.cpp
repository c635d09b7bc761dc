// Kernels that put small codes into words, or take them out.
#include <algorithm>

#include "Lanes.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Quantization.h"

namespace nom::kernels {
namespace {

using Bits = __uint128_t;

void packCodes(KernelCall& call) {
  const Shape shape = call.resultShape();
  const repr::Packing packing(call.op);
  const DType word = call.resultType().dtype();
  const auto wordBits = static_cast<std::int64_t>(bitsOf(word));
  const std::size_t axis = repr::wrapAxis(call.op.getInt("axis"), shape.size());
  const Lanes codes(call.input(0).shape(), axis), words(shape, axis);
  TensorData result = call.context.allocate(DType::UInt32, shape);
  for (std::int64_t lane = 0; result.size() > 0 && lane < codes.count(); ++lane) {
    const std::uint8_t* from = call.input(0).values<std::uint8_t>().data() + codes.start(lane);
    std::uint32_t* to = result.mutableValues<std::uint32_t>().data() + words.start(lane);
    Bits pending = 0;
    for (std::int64_t next = 0, held = 0, done = 0; done < words.size;
         ++done, held -= wordBits, pending >>= wordBits) {
      for (; held < wordBits && next < codes.size; held += packing.width, next += packing.group) {
        std::int64_t number = 0;
        for (std::int64_t at = std::min(next + packing.group, codes.size); at-- > next;) {
          const int code = from[at * codes.inner];
          if (code >= packing.radix)
            fail("the code {} is not below the radix {}", code, packing.radix);
          number = number * packing.radix + code;
        }
        pending |= static_cast<Bits>(number) << held;
      }
      to[done * words.inner] = static_cast<std::uint32_t>(pending);
    }
  }
  call.results[0].tensor = castTo(result, word, call.context);
}

void unpackCodes(KernelCall& call) {
  TensorData& result = call.allocateResult();
  const repr::Packing packing(call.op);
  const auto wordBits = static_cast<std::int64_t>(bitsOf(call.input(0).dtype()));
  const TensorData data = castTo(call.input(0), DType::UInt32, call.context);
  const std::size_t axis = repr::wrapAxis(call.op.getInt("axis"), result.rank());
  const Lanes codes(result.shape(), axis), words(data.shape(), axis);
  for (std::int64_t lane = 0; result.size() > 0 && lane < codes.count(); ++lane) {
    const std::uint32_t* from = data.values<std::uint32_t>().data() + words.start(lane);
    std::uint8_t* to = result.mutableValues<std::uint8_t>().data() + codes.start(lane);
    Bits pending = 0;
    for (std::int64_t next = 0, held = 0, done = 0; done < codes.size;
         held -= packing.width, pending >>= packing.width) {
      for (; held < packing.width; held += wordBits)
        pending |= static_cast<Bits>(from[next++ * words.inner]) << held;
      auto number = static_cast<std::int64_t>(pending & ((Bits{1} << packing.width) - 1));
      if (number >= packing.limit)
        fail("{} is no group of {} digits of the radix {}", number, packing.group, packing.radix);
      for (const std::int64_t end = std::min(done + packing.group, codes.size); done < end;
           number /= packing.radix)
        to[done++ * codes.inner] = static_cast<std::uint8_t>(number % packing.radix);
    }
  }
}

void bitCast(KernelCall& call) {
  TensorData& result = call.allocateResult();
  const std::span<const std::byte> bytes = call.input(0).bytes();
  std::ranges::transform(bytes, result.mutableBytes(),
                         [isTruth = result.dtype() == DType::Bool](std::byte each) {
                           return isTruth && each != std::byte{0} ? std::byte{1} : each;
                         });
}

}  // namespace

void addPacking(KernelTable& table) {
  table["BitCast"] = bitCast;
  table["Pack"] = packCodes;
  table["Unpack"] = unpackCodes;
}

}  // namespace nom::kernels
