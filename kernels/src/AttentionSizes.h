// What the kernels of Attention are told, on the CPU and on a GPU. This text is part of CUDA
// kernels.
#ifndef NOM_ATTENTION_SIZES_H
#define NOM_ATTENTION_SIZES_H

namespace nom::kernels {

struct AttentionSizes {
  struct Strides {
    long long batch, head, row;
  };

  /// `keys` counts those of the cache too. `group` query heads share one head of keys and values.
  long long batch, heads, group, queries, keys, size, valueSize;
  Strides q, k, v, y, mask;
  /// The keys that the mask speaks of; later ones are hidden.
  long long maskLength;
  /// The position of the first query, and how far a query sees to each side; -1 is without end.
  long long past, left, right;
  /// How far apart the elements of one key lie. Those of a query and of a value are neighbours.
  long long keyStep;
  float scale, softcap;
  /// Which rows give zeros in the place of the NaNs of their softmax.
  enum Zeros : int { kNoRows, kRowsThatSeeNothing, kAllSuchRows } zeros;
};

}  // namespace nom::kernels

#endif
