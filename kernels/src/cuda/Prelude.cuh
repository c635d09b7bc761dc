// What the kernels of fused groups share: the arguments, finding and moving elements, and reductions.

template <class Index>
struct Axis {
  Index extent;
  Index magic, shift;  // divide by the extent without a division
  Index strides[kLoads];
};

template <class Index>
struct Arguments {
  const void* loads[kLoads];
  void* stores[kStores];
  Index begin, end;  // the elements of this launch, or its rows
  Index length;      // of a row
  Index rank;
  Index aligned;            // bit k: load k can read a whole pack at once
  Axis<Index> axes[kRank];  // merged; the innermost first
};

// For an index below 2^31.
NOM_SCALAR unsigned divide(unsigned index, const Axis<unsigned>& axis) {
  return (__umulhi(index, axis.magic) + index) >> axis.shift;
}
NOM_SCALAR Unsigned divide(Unsigned index, const Axis<Unsigned>& axis) {
  return index / axis.extent;
}

// Where each load finds the element with this number.
template <class Index>
NOM_SCALAR void locate(const Arguments<Index>& a, Index index, Index (&at)[kLoads]) {
#pragma unroll
  for (int k = 0; k < kLoads; ++k) at[k] = 0;
#pragma unroll
  for (int axis = 0; axis < kRank; ++axis) {
    const bool isLast = axis + 1 == kRank || Index(axis + 1) == a.rank;
    const Index outer = isLast ? 0 : divide(index, a.axes[axis]);
    const Index place = index - outer * a.axes[axis].extent;
#pragma unroll
    for (int k = 0; k < kLoads; ++k) at[k] += place * a.axes[axis].strides[k];
    if (isLast) break;
    index = outer;
  }
}

// The neighbouring elements that one thread works on.
template <class T, int kLanes>
struct Pack {
  T lanes[kLanes];
};

// What one instruction moves. Packs of narrow elements would be moved piece by piece.
template <int kBytes>
struct Word;
template <> struct Word<2> { using Type = unsigned short; };
template <> struct Word<4> { using Type = unsigned; };
template <> struct Word<8> { using Type = uint2; };
template <> struct Word<16> { using Type = uint4; };

template <class T, int kLanes, class Index>
NOM_SCALAR Pack<T, kLanes> load(const Arguments<Index>& a, int k, const Index (&at)[kLoads]) {
  const T* from = static_cast<const T*>(a.loads[k]) + at[k];
  Pack<T, kLanes> pack;
  if constexpr (kLanes > 1) {
    if (a.aligned >> k & 1) {
      const auto word = __ldg(reinterpret_cast<const typename Word<sizeof pack>::Type*>(from));
      memcpy(&pack, &word, sizeof pack);
      return pack;
    }
  }
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) pack.lanes[lane] = from[lane * a.axes[0].strides[k]];
  return pack;
}

template <class T, int kLanes, class Index>
NOM_SCALAR void store(const Arguments<Index>& a, int k, Index index, const Pack<T, kLanes>& pack) {
  T* to = static_cast<T*>(a.stores[k]) + index;
  if constexpr (kLanes > 1) {
    typename Word<sizeof pack>::Type word;
    memcpy(&word, &pack, sizeof pack);
    *reinterpret_cast<decltype(word)*>(to) = word;
  } else {
    *to = pack.lanes[0];
  }
}

enum Reduction { ReduceSum, ReduceMean, ReduceMax, ReduceMin };

// One thread's part in the reduction of a row, by a team: a warp, or a whole block.
template <Reduction kReduction, class T, int kTeam>
struct Total {
  static constexpr int kWarp = 32;
  static constexpr bool kSums = kReduction == ReduceSum || kReduction == ReduceMean;

  T value = kSums ? 0 : __uint_as_float(kReduction == ReduceMax ? 0xff800000U : 0x7f800000U);
  T excess = 0;

  __device__ void join(T x) {
    value = kSums ? value + x : kReduction == ReduceMax ? Max(value, x) : Min(value, x);
  }

  // A block's rows are long enough for a plain sum to lose digits, so it is Kahan's.
  __device__ void add(T x) {
    if constexpr (kSums && kTeam > kWarp) {
      const T before = value, step = x - excess;
      value += step;
      excess = IsNaN(value - value) ? 0 : (value - before) - step;
    } else {
      join(x);
    }
  }

  // Every thread of the team calls this, and all get the same bits.
  template <class Index>
  __device__ T result(Index length) {
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2)
      join(__shfl_xor_sync(0xffffffffU, value, distance));
    if constexpr (kTeam > kWarp) {
      __shared__ T ofWarp[kTeam / kWarp];
      __syncthreads();  // the reduction before this one has been read
      if (threadIdx.x % kWarp == 0) ofWarp[threadIdx.x / kWarp] = value;
      __syncthreads();
      value = ofWarp[0];
#pragma unroll
      for (int warp = 1; warp < kTeam / kWarp; ++warp) join(ofWarp[warp]);
    } else if constexpr (!kSums) {
      value = __shfl_sync(0xffffffffU, value, 0);  // the lanes may differ in the sign of a zero
    }
    return kReduction == ReduceMean ? value / T(length) : value;
  }
};
