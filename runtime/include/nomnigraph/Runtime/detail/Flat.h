// Between a user's function, whatever its parameters, and the compiled parts of `jit` and `vjp`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "nomnigraph/Runtime/ArrayHandle.h"
#include "nomnigraph/Support/FunctionRef.h"
#include "nomnigraph/Transformations/Rules.h"

namespace nom::eager {

/// Advances the clock that orders handles and traces, and returns the new time.
std::uint64_t tick();

/// The arrays of some arguments or results, in order, and all else about them.
struct Flat {
  /// Each handle in `arrays` is at least this young.
  std::uint64_t time = tick();
  std::vector<Array> arrays;
  /// The lengths of vectors, and the bits of numbers.
  std::vector<std::uint64_t> rest;
  /// Differs between lists of C++ types.
  const void* types = nullptr;
  bool hasNumbers = false;
};

template <typename T>
inline constexpr bool kIsVector = false;
template <typename T>
inline constexpr bool kIsVector<std::vector<T>> = true;

template <typename T>
void append(Flat& flat, const T& item) {
  if constexpr (std::is_same_v<T, Array>) {
    flat.arrays.push_back(item);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    static_assert(sizeof(T) <= sizeof(std::uint64_t));
    std::memcpy(&flat.rest.emplace_back(), &item, sizeof item);
    flat.hasNumbers = true;
  } else if constexpr (kIsVector<T>) {
    flat.rest.push_back(item.size());
    for (const typename T::value_type& each : item) append(flat, each);
  } else {
    static_assert(
        requires { std::tuple_size<T>::value; },
        "expected an Array, a number, or a vector, tuple or pair of those");
    std::apply([&](const auto&... each) { (append(flat, each), ...); }, item);
  }
}

template <typename... Items>
Flat flatOf(const Items&... items) {
  static char identity = 0;
  Flat flat{.types = &identity};
  (append(flat, items), ...);
  return flat;
}

struct FlatReader {
  template <typename T>
  void read(T& item) {
    if constexpr (std::is_same_v<T, Array>) {
      item = flat.arrays[arrays++];
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      std::memcpy(&item, &flat.rest[rest++], sizeof item);
    } else if constexpr (kIsVector<T>) {
      item.resize(flat.rest[rest++]);
      for (auto& each : item) read(each);
    } else {
      std::apply([&](auto&... each) { (read(each), ...); }, item);
    }
  }

  const Flat& flat;
  std::size_t arrays = 0, rest = 0;
};

template <typename T>
T restore([[maybe_unused]] const Flat& flat) {
  if constexpr (!std::is_void_v<T>) {
    T item{};
    FlatReader{flat}.read(item);
    return item;
  }
}

template <typename F, typename... Args>
using ResultOf = std::decay_t<std::invoke_result_t<const F&, const Args&...>>;
template <typename First, typename... More>
struct Packed {
  using Type = std::conditional_t<sizeof...(More) == 0, First, std::tuple<First, More...>>;
};
template <typename... Items>
using OneOrTuple = typename Packed<Items...>::Type;

using FlatFunction = FunctionRef<Flat(const Flat&)>;

template <typename... Args, typename F>
auto flatFunction(const F& f) {
  return [&f](const Flat& flat) {
    const auto args = restore<std::tuple<Args...>>(flat);
    if constexpr (std::is_void_v<ResultOf<F, Args...>>) {
      std::apply(f, args);
      return flatOf();
    } else {
      return flatOf(std::apply(f, args));
    }
  };
}

/// The traces of one function.
class Traces {
 public:
  Traces();
  Flat call(const Flat& args, FlatFunction f) const;
  std::size_t count() const;

 private:
  struct Cache;
  std::shared_ptr<Cache> cache_;
};

/// A function's results at one point, and what its derivatives there need.
class Linearized {
 public:
  Linearized(const Flat& args, FlatFunction f, const rules::RuleSet& rules);
  Flat results() const;
  Flat pull(const Flat& cotangents) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

/// Throws unless `value` is one floating-point element.
Array unitCotangent(const Array& value);
Array wrap(const void* elements, DType dtype, const Shape& shape, bool isWritable);

}  // namespace nom::eager
