// Tensors, types and attributes, to Python and from it.
#pragma once

#include <nanobind/ndarray.h>

#include "Host.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::python {

/// How DLPack calls a type that both have, and back. Ours is Unknown if we lack it.
std::optional<nb::dlpack::dtype> inDlpack(DType dtype);
DType fromDlpack(nb::dlpack::dtype foreign);

/// Shares the array's memory where it can, so Python may still change the elements.
TensorData tensorOf(nb::handle array);
TensorData copyOfTensor(const TensorData& tensor);
/// From a mapping of names to arrays, or from None.
Feeds feedsOf(nb::handle mapping);

/// A read-only NumPy array that shares the elements.
nb::object viewOf(TensorData tensor);
/// A NumPy array that may be written. It is a copy if anything else has the elements.
nb::object arrayOf(TensorData tensor);

/// NumPy's, or None.
nb::object dtypeObject(DType dtype);
DType dtypeFrom(nb::handle dtype);
/// A tuple of numbers, names and None; or None if the rank is unknown.
nb::object shapeObject(const Type& type);
/// `named` gives the meaning of each name in the shape.
Type typeFrom(nb::handle dtype, nb::handle shape, FunctionRef<Dim(const std::string&)> named);

nb::object attributeObject(const repr::AttributeValue& value);
repr::AttributeValue attributeFrom(nb::handle object, repr::AttributeKind kind);
/// Those that were given, and the defaults of the others.
nb::dict attributesOf(const repr::NeuralNetOperator& op);

}  // namespace nom::python
