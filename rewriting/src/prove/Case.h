// One case of a rule: its alternatives, types, ranks and axes are chosen, and its sizes, elements
// and other integers are left to the solver.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "Arithmetic.h"
#include "Solver.h"
#include "nomnigraph/Internal/Bindings.h"
#include "nomnigraph/Internal/Specimen.h"

namespace nom::rules::proof {

inline constexpr std::size_t kLongestList = 2;

/// Goes through all the ways to answer a series of questions, which may depend on earlier answers.
class Choices {
 public:
  /// In [0, count).
  std::size_t next(std::size_t count);
  /// Starts the next series. False after the last.
  bool advance();

 private:
  std::vector<std::pair<std::size_t, std::size_t>> made_;
  std::size_t at_ = 0;
};

struct Scope {
  /// Without types, elements are only moved. Without a rank, all operands are single elements.
  bool hasTypes = false;
  std::optional<std::size_t> mostRank;
  bool comparesElements = true;
};

using Index = std::vector<Smt>;

/// Makes the module of a counter-example, from what the solver has found.
struct Example {
  Solver& solver;
  detail::Specimen& specimen;
  repr::Builder builder;
  bool knowsSizes;
  /// For the elements whose type the case leaves open.
  DType dtype;
  std::map<const void*, repr::NodeRef> made;
};

struct Symbolic {
  DType dtype = DType::Unknown;
  Index dims;
  std::function<Smt(const Index&)> at;
  std::function<repr::NodeRef(Example&)> build;
  /// The number that it is, if it is written as one.
  std::optional<double> number;
};
using Tensor = std::shared_ptr<const Symbolic>;

/// An integer attribute or a list of them. Nothing if it is left out.
using Integers = std::optional<std::vector<Smt>>;

class Case {
 public:
  /// Throws NoCase or Untranslatable.
  Case(const detail::RuleDef& rule, const Scope& scope, Choices& choices);
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;
  ~Case() = default;

  /// Declares all, and asserts what the pattern and the guard say.
  const std::string& premises() const { return script_.text(); }
  /// That the result differs from the original, or cannot be computed.
  const Smt& fault() const { return fault_; }
  /// That no size is large.
  Smt smallness() const;
  /// After the solver has found a fault.
  detail::Specimen example(Solver& solver, bool knowsSizes) const;

 private:
  using Term = detail::Term;
  /// What a new name is to be like, where its neighbours decide that.
  struct Wish {
    DType dtype = DType::Unknown;
    std::optional<std::size_t> rank;
  };
  /// What a part of a guard comes to: nothing that is known, or one of these.
  struct Fact {
    std::optional<Smt> truth;
    Integers integers;
    bool isList = false;
    Tensor element;
    std::optional<double> number;
  };
  /// An operator in the making.
  struct Call {
    const Term& term;
    std::vector<Tensor> operands;
    /// Each integer setting that it was found to have, and whether that is a list.
    std::vector<std::tuple<std::string, std::vector<Smt>, bool>> settings;
  };

  // In Case.cpp.
  Tensor value(const Term& term, Wish wish);
  Tensor named(const Term& name, Wish wish);
  DType anyType();
  Tensor input(const std::string& name, Wish wish, bool isConstant);
  Tensor constant(const detail::Number& number, DType dtype);
  void bind(detail::Slot slot, const Tensor& tensor);
  std::vector<Tensor> operandsOf(const Term& call, Wish wish);
  Tensor resultOf(const Term& term, std::vector<Tensor> operands);
  Tensor inlined(const detail::Body& body, const Term& call, const std::vector<Tensor>& operands);
  Smt differ(const Tensor& old, const Tensor& made);

  // In Operators.cpp.
  Symbolic translate(Call& call);
  Symbolic pointwise(Call& call);
  Symbolic converted(Call& call);
  Symbolic transposed(Call& call);
  Symbolic sliced(Call& call);
  Symbolic joined(Call& call);
  Symbolic squeezed(Call& call, bool inserts);
  Tensor bound(const Term& call, const char* name, DType dtype);
  Smt combine(const Term& call, DType dtype, const std::vector<Tensor>& operands,
              const std::vector<Smt>& elements);

  // In Settings.cpp.
  /// The call's integer setting, of `count` elements if that is known. `fresh` makes up an element.
  Integers setting(Call& call, const std::string& name, std::optional<std::size_t> count,
                   FunctionRef<Smt()> fresh);
  Integers matched(const Term& pattern, bool isList, std::optional<std::size_t> count,
                   FunctionRef<Smt()> fresh);
  /// The same, for axes of a tensor of this rank. They are wrapped, and all differ.
  std::optional<std::vector<std::size_t>> axesOf(Call& call, const std::string& name,
                                                 std::optional<std::size_t> count,
                                                 std::size_t rank);
  Smt anyInteger();
  /// A term that is true wherever the guard holds or, without `holds`, only where it does.
  Smt guard(const Term& term, bool holds);
  Smt comparison(const Term& term, bool holds);
  Fact fact(const Term& term);

  const detail::RuleDef& rule_;
  const Scope& scope_;
  Choices& choices_;
  Script script_;
  Arithmetic arithmetic_;
  /// What is concrete is here too, so that the ordinary evaluation of guards can see it.
  repr::NNModule types_;
  detail::Bindings concrete_;
  std::map<detail::Slot, std::vector<Tensor>> values_;
  std::map<detail::Slot, Fact> attributes_;
  /// The names whose `where` patterns have been started.
  std::set<detail::Slot> wanted_;
  std::vector<Tensor> roots_;
  std::vector<Smt> sizes_;
  bool isInBody_ = false;
  Smt fault_;
};

/// The argument of a call that has this name, by its label or its position; or null.
const detail::Term* argumentNamed(const detail::Term& call, std::string_view name);

}  // namespace nom::rules::proof
