// The kernels of the operators that are in no fused group. Each gets its element types when it is
// compiled, and all sizes as arguments. Its threads stride over `count` pieces of work.

using namespace nom::kernels;
using namespace nom::kernels::cuda;

#define NOM_FOR_EACH(index, a)                                                          \
  for (Long index = Long(blockIdx.x) * blockDim.x + threadIdx.x; index < (a).count; \
       index += Long(gridDim.x) * blockDim.x)

template <class T>
NOM_SCALAR T* as(Pointer address) {
  return reinterpret_cast<T*>(address);
}

template <class T> struct Narrowing {
  template <class From> static __device__ T of(From a) { return T(a); }
};
template <> struct Narrowing<Float16> {
  template <class From> static __device__ Float16 of(From a) { return toFloat16(a); }
};
template <> struct Narrowing<BFloat16> {
  template <class From> static __device__ BFloat16 of(From a) { return toBFloat16(a); }
};
template <class T, class From>
NOM_SCALAR void put(Pointer tensor, Long at, From value) {
  as<T>(tensor)[at] = Narrowing<T>::of(value);
}
template <class T>
NOM_SCALAR auto get(Pointer tensor, Long at) {
  return widen(as<const T>(tensor)[at]);
}

// Divides `index` by `extent`, and returns the remainder. 32 bits are several times quicker.
NOM_SCALAR Long peel(Long& index, Long extent) {
  const Long whole = index;
  index = (whole | extent) >> 32 ? whole / extent : Long(unsigned(whole) / unsigned(extent));
  return whole - index * extent;
}

struct Offsets {
  Long first, second;
};
NOM_SCALAR Offsets offsetsOf(const Walk& walk, Long index) {
  Offsets offsets{0, 0};
  for (Long axis = walk.rank; axis-- > 0;) {
    const Long place = axis > 0 ? peel(index, walk.extents[axis]) : index;
    offsets.first += place * walk.first[axis];
    offsets.second += place * walk.second[axis];
  }
  return offsets;
}

NOM_SCALAR void moveWord(Long width, Pointer from, Long source, Pointer to, Long target) {
  switch (width) {
    case 1: as<unsigned char>(to)[target] = as<unsigned char>(from)[source]; break;
    case 2: as<unsigned short>(to)[target] = as<unsigned short>(from)[source]; break;
    case 4: as<unsigned>(to)[target] = as<unsigned>(from)[source]; break;
    case 8: as<Unsigned>(to)[target] = as<Unsigned>(from)[source]; break;
    default: as<uint4>(to)[target] = as<uint4>(from)[source];
  }
}

NOM_SCALAR void report(const Reporting& reporting, Long value, Long size) {
  Fault& fault = *as<Fault>(reporting.fault);
  if (atomicCAS(&fault.stepPlusOne, 0ULL, reporting.step + 1) != 0) return;
  fault.value = value;
  fault.size = size;
}

template <class>
NOM_SCALAR void copy(const CopyArguments& a) {
  NOM_FOR_EACH(index, a) {
    const Offsets offsets = offsetsOf(a.walk, index);
    moveWord(a.width, a.from, offsets.first, a.to, offsets.second);
  }
}

template <class>
NOM_SCALAR void fill(const FillArguments& a) {
  NOM_FOR_EACH(index, a) {
    if (a.width == 1) put<unsigned char>(a.to, index, a.bits);
    if (a.width == 2) put<unsigned short>(a.to, index, a.bits);
    if (a.width == 4) put<unsigned>(a.to, index, a.bits);
    if (a.width == 8) put<Unsigned>(a.to, index, a.bits);
  }
}

// Where a tuple's run starts. An index out of range is reported, and then taken as 0.
NOM_SCALAR Long startOf(const Lookup& lookup, Long tuple) {
  Offsets offsets = offsetsOf(lookup.walk, tuple);
  for (Long axis = 0; axis < lookup.depth; ++axis) {
    const Long at = offsets.first + axis, size = lookup.sizes[axis];
    const Long index = lookup.indexWidth == 8 ? get<Long>(lookup.indices, at) : get<int>(lookup.indices, at);
    if (index < -size || index >= size) {
      report(lookup.reporting, index, size);
    } else {
      offsets.second += (index < 0 ? index + size : index) * lookup.strides[axis];
    }
  }
  return offsets.second;
}

template <class>
NOM_SCALAR void gather(const GatherArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long tuple = index;
    const Long within = peel(tuple, a.lookup.length);
    moveWord(a.width, a.from, startOf(a.lookup, tuple) + within, a.to, index);
  }
}

template <class>
NOM_SCALAR void replace(const ReplaceArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long tuple = index;
    const Long within = a.updates ? peel(tuple, a.lookup.length) : 0, start = startOf(a.lookup, tuple);
    Unsigned* const winner = as<Unsigned>(a.winners) + start / a.lookup.length;
    if (!a.updates) {
      atomicMax(winner, Unsigned(tuple));
    } else if (*winner == Unsigned(tuple)) {
      moveWord(a.width, a.updates, index, a.to, start + within);
    }
  }
}

template <class T>
NOM_SCALAR T combined(Combining how, T a, T b) {
  return how == kMax ? Max(a, b) : how == kMin ? Min(a, b) : how == kProduct ? Mul(a, b) : Add(a, b);
}

// `Word` is an unsigned type as wide as T. The device's own atomic sum would flush denormals.
template <class T, class Word>
NOM_SCALAR void combine(const CombineArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long tuple = index;
    const Long within = peel(tuple, a.lookup.length);
    Word* const target = as<Word>(a.to) + startOf(a.lookup, tuple) + within;
    for (Word seen = *target;;) {
      T value;
      Word next;
      memcpy(&value, &seen, sizeof value);
      value = combined(a.how, value, get<T>(a.updates, index));
      memcpy(&next, &value, sizeof value);
      const Word found = atomicCAS(target, seen, next);
      if (found == seen) break;
      seen = found;
    }
  }
}

template <class From, class To>
NOM_SCALAR void convert(const ConvertArguments& a) {
  NOM_FOR_EACH(index, a) put<To>(a.to, index, get<From>(a.from, index));
}

template <class T>
NOM_SCALAR void refuseZeros(const RefuseZerosArguments& a) {
  NOM_FOR_EACH(index, a) {
    if (get<T>(a.from, index) == 0) report(a.reporting, index, -1);
  }
}

// As on the CPU, a NaN wins only at the first place.
template <class T>
NOM_SCALAR bool outranks(const ReduceArguments& a, T value, Long place, T best, Long bestPlace) {
  if (IsNaN(value) || IsNaN(best)) return IsNaN(value) ? place == 0 : bestPlace != 0;
  if (value == best) return a.takesLast == (place > bestPlace);
  return (value > best) == (a.how == kArgMax);
}

// Neighbouring threads read neighbouring elements, whichever of the two walks has them.
template <class T, class Wide>
NOM_SCALAR void reduce(const ReduceArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long outer = index;
    const Long inner = peel(outer, a.arePartsInner ? a.parts : a.count / a.parts);
    const Long part = a.arePartsInner ? inner : outer;
    const Long start = offsetsOf(a.kept, a.arePartsInner ? outer : inner).first;
    Wide total = 0;
    Long totalPlace = 0;
    for (Long step = part; step < a.length; step += a.parts) {
      const Long at = start + offsetsOf(a.reduced, step).first;
      const Wide value = a.isFirst ? Wide(get<T>(a.from, at)) : get<Wide>(a.from, at);
      if (a.how < kArgMax) {
        total = step == part && a.how > kMean ? value : combined(a.how, total, value);
        continue;
      }
      const Long place = a.isFirst ? step : get<Long>(a.fromPlaces, at);
      if (step != part && !outranks(a, value, place, total, totalPlace)) continue;
      total = value;
      totalPlace = place;
    }
    if (a.how >= kArgMax) put<Long>(a.toPlaces, index, totalPlace);
    if (a.parts > 1) {
      put<Wide>(a.to, index, total);
    } else if (a.how < kArgMax) {
      put<T>(a.to, index, a.how == kMean ? Div(total, Wide(a.wholeLength)) : total);
    }
  }
}

template <class T, class Wide>
NOM_SCALAR void accumulate(const AccumulateArguments& a) {
  NOM_FOR_EACH(lane, a) {
    Long outer = lane;
    const Long inner = peel(outer, a.inner);
    Wide total = a.multiplies ? 1 : 0;
    for (Long step = 0; step < a.size; ++step) {
      const Long at = (outer * a.size + (a.reverses ? a.size - 1 - step : step)) * a.inner + inner;
      const Wide before = total;
      total = combined(a.multiplies ? kProduct : kSum, total, Wide(get<T>(a.from, at)));
      put<T>(a.to, at, a.excludes ? before : total);
    }
  }
}

template <class T>
NOM_SCALAR void range(const RangeArguments& a) {
  NOM_FOR_EACH(index, a) {
    if constexpr (kIsFloat<decltype(widen(T()))>) {
      put<T>(a.to, index, a.realStart + double(index) * a.realStep);
    } else {
      put<T>(a.to, index, a.start + index * a.step);
    }
  }
}

template <class T>
NOM_SCALAR void blend(const BlendArguments& a) {
  using Wide = decltype(widen(T()));
  NOM_FOR_EACH(index, a) {
    Long outer = index;
    const Long inner = peel(outer, a.inner), at = peel(outer, a.toSize);
    Wide sum = 0;
    for (Long tap = get<Long>(a.starts, at); tap < get<Long>(a.starts, at + 1); ++tap)
      sum += Wide(get<double>(a.weights, tap)) * get<T>(a.from, (outer * a.fromSize + get<Long>(a.sources, tap)) * a.inner + inner);
    put<T>(a.to, index, sum);
  }
}

struct Pixel {
  Long index;  // -1 outside the image
  bool isInPadding;
};

// What one tap of one window lies on.
NOM_SCALAR Pixel pixelOf(const Sliding& sliding, Long window, Long tap) {
  Long index = 0, stride = 1;
  bool isInside = true, isInPadding = true;
#pragma unroll
  for (int each = kImageAxes - 1; each >= 0; --each) {
    const Sliding::Axis& axis = sliding.axes[each];
    const Long at = peel(window, axis.grid) * axis.stride - axis.before + peel(tap, axis.taps) * axis.dilation;
    isInside = isInside && at >= 0 && at < axis.size;
    isInPadding = isInPadding && at < Long(axis.size) + axis.after;
    if (isInside) index += at * stride;
    stride *= axis.size;
  }
  return {isInside ? index : -1, isInPadding};
}

// From planes of pixels to [plane, tap, window].
template <class T>
NOM_SCALAR void unfold(const UnfoldArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long plane = index;
    const Long window = peel(plane, a.sliding.windows), tap = peel(plane, a.sliding.taps);
    const Long pixel = pixelOf(a.sliding, window, tap).index;
    as<T>(a.to)[index] = pixel < 0 ? T() : as<T>(a.from)[plane * a.sliding.area + pixel];
  }
}

// The other way: each pixel sums the taps that lie on it.
template <class T>
NOM_SCALAR void fold(const FoldArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long plane = index;
    const Long pixel = peel(plane, a.sliding.area);
    auto sum = a.bias ? get<T>(a.bias, plane % a.maps) : 0;
    for (Long tap = 0; tap < a.sliding.taps; ++tap) {
      Long pixels = pixel, taps = tap, window = 0, stride = 1;
      bool isHit = true;
#pragma unroll
      for (int each = kImageAxes - 1; each >= 0; --each) {
        const Sliding::Axis& axis = a.sliding.axes[each];
        Long at = peel(pixels, axis.size) + axis.before - peel(taps, axis.taps) * axis.dilation;
        isHit = isHit && at >= 0 && peel(at, axis.stride) == 0 && at < axis.grid;
        if (isHit) window += at * stride;
        stride *= axis.grid;
      }
      if (isHit) sum += get<T>(a.from, (plane * a.sliding.taps + tap) * a.sliding.windows + window);
    }
    put<T>(a.to, index, sum);
  }
}

template <class T>
NOM_SCALAR void convolve(const ConvolveArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long item = index;
    const Long window = peel(item, a.sliding.windows), map = peel(item, a.maps);
    const Long firstPlane = (item * a.maps + map) / a.mapsPerGroup * a.channelsPerGroup;
    auto sum = a.bias ? get<T>(a.bias, map) : 0;
    for (Long tap = 0; tap < a.sliding.taps; ++tap) {
      const Long pixel = pixelOf(a.sliding, window, tap).index;
      for (Long channel = 0; channel < a.channelsPerGroup; ++channel) {
        sum += get<T>(a.weights, (map * a.channelsPerGroup + channel) * a.sliding.taps + tap) *
               (pixel < 0 ? 0 : get<T>(a.from, (firstPlane + channel) * a.sliding.area + pixel));
      }
    }
    put<T>(a.to, index, sum);
  }
}

template <class T>
NOM_SCALAR void addBias(const AddBiasArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long plane = index;
    peel(plane, a.area);
    put<T>(a.to, index, get<T>(a.to, index) + get<T>(a.bias, peel(plane, a.maps)));
  }
}

template <class T>
NOM_SCALAR void pool(const PoolArguments& a) {
  NOM_FOR_EACH(index, a) {
    Long plane = index, count = 0, padded = 0, best = 0;
    const Long window = peel(plane, a.sliding.windows);
    decltype(widen(T())) result = 0;
    for (Long tap = 0; tap < a.sliding.taps; ++tap) {
      const Pixel pixel = pixelOf(a.sliding, window, tap);
      padded += pixel.isInPadding ? 1 : 0;
      if (pixel.index < 0) continue;
      const auto value = get<T>(a.from, plane * a.sliding.area + pixel.index);
      if (!a.takesMax) {
        result += value;
      } else if (count == 0 || value > result || IsNaN(result)) {
        result = value;
        best = pixel.index;
      }
      ++count;
    }
    if (!a.takesMax && count > 0) result /= a.countsPadding ? padded : count;
    put<T>(a.to, index, result);
    if (!a.places) continue;
    Long turned = 0, rest = best;
    for (int each = kImageAxes - 1; each >= 0; --each)
      turned = turned * a.sliding.axes[each].size + peel(rest, a.sliding.axes[each].size);
    put<Long>(a.places, index, plane * a.sliding.area + (a.isColumnMajor ? turned : best));
  }
}

// A warp takes one query through the keys, 32 at a time: each lane scores one key, and then sums its
// own columns of the values. The softmax is rescaled as its maximum grows, so no score is stored.
template <class T>
NOM_SCALAR void attend(const AttendArguments& a) {
  constexpr int kWarp = 32, kColumns = kLargestHead / kWarp;
  __shared__ float queries[8][kLargestHead], weights[8][kWarp];
  const AttentionSizes& s = a.sizes;
  const float never = __uint_as_float(0xff800000U);
  const int lane = threadIdx.x % kWarp;
  float *const query = queries[threadIdx.x / kWarp], *const weight = weights[threadIdx.x / kWarp];
  NOM_FOR_EACH(index, a) {
    Long item = index / kWarp;
    const Long row = peel(item, s.queries), head = peel(item, s.heads);
    const auto startOfRow = [&](const AttentionSizes::Strides& strides, Long ownHead, Long ownRow) {
      return item * strides.batch + ownHead * strides.head + ownRow * strides.row;
    };
    for (Long column = lane; column < s.size; column += kWarp)
      query[column] = get<T>(a.q, startOfRow(s.q, head, row) + column) * s.scale;
    __syncwarp();
    const Long filled = a.lengths ? Max(Min(get<Long>(a.lengths, item), 1LL << 60), 0LL) : s.keys;
    const Long position = row + (a.lengths ? filled - s.queries : s.past);
    const Long first = s.left < 0 ? 0 : Max(position - s.left, 0LL);
    const Long end = Min(Min(filled, s.maskLength), s.right < 0 ? s.keys : position + s.right + 1);
    float most = never, total = 0, sees = 0, sums[kColumns] = {};
    for (Long start = first; start < end; start += kWarp) {
      const Long key = start + lane;
      float score = never;
      if (key < end) {
        const Long keyAt = startOfRow(s.k, head / s.group, key), maskAt = startOfRow(s.mask, head, row) + key;
        score = 0;
        for (Long column = 0; column < s.size; ++column) score += query[column] * get<T>(a.k, keyAt + column * s.keyStep);
        if (s.softcap > 0) score = Tanh(score / s.softcap) * s.softcap;
        const float bias = !a.mask ? 0 : !a.isMaskBool ? get<T>(a.mask, maskAt) : get<bool>(a.mask, maskAt) ? 0 : never;
        score += bias;
        if (bias != never) sees = 1;
      }
      float next = Max(most, score);
      for (int distance = kWarp / 2; distance > 0; distance /= 2) next = Max(next, __shfl_xor_sync(0xffffffffU, next, distance));
      const float reference = next == never ? 0 : next, fading = Exp(most - reference);
      most = next;
      weight[lane] = Exp(score - reference);
      __syncwarp();
      total *= fading;
#pragma unroll
      for (int each = 0; each < kColumns; ++each) sums[each] *= fading;
      for (int other = 0; other < kWarp && start + other < end; ++other) {
        const Long valueAt = startOfRow(s.v, head / s.group, start + other) + lane;
        total += weight[other];
#pragma unroll
        for (int each = 0; each < kColumns; ++each) {
          if (each * kWarp + lane < s.valueSize) sums[each] += weight[other] * get<T>(a.v, valueAt + each * kWarp);
        }
      }
      __syncwarp();
    }
    for (int distance = kWarp / 2; distance > 0; distance /= 2) sees += __shfl_xor_sync(0xffffffffU, sees, distance);
    const bool isZero = s.zeros == s.kAllSuchRows ? !(total > 0) : s.zeros == s.kRowsThatSeeNothing && sees == 0;
#pragma unroll
    for (int each = 0; each < kColumns; ++each) {
      if (each * kWarp + lane < s.valueSize)
        put<T>(a.y, startOfRow(s.y, head, row) + each * kWarp + lane, isZero ? 0.0f : sums[each] / total);
    }
    __syncwarp();
  }
}
