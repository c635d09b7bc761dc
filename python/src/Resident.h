// Tensors that stay on a CUDA device, to Python and from it.
#pragma once

#include "Host.h"
#include "nomnigraph/Runtime/Executable.h"

namespace nom::python {

/// Each input is an array, a DeviceTensor, or another library's tensor on the device.
nb::list runOnDevice(const Executable& executable, nb::handle inputs);

void bindResident(nb::module_& module);

}  // namespace nom::python
