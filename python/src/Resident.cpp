#include "Resident.h"

#include "Arrays.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::python {
namespace {

constexpr int kCuda = nb::device::cuda::value;

bool isOnCuda(nb::handle array) {
  return nb::hasattr(array, "__dlpack_device__") &&
         nb::int_(array.attr("__dlpack_device__")()[0]).equal(nb::int_(kCuda));
}

ResidentTensor borrowed(const Executable& executable, const std::string& name, nb::handle array) {
  using Foreign = nb::ndarray<nb::ro, nb::c_contig, nb::device::cuda>;
  // Its library makes our stream wait for the work that it has queued.
  const nb::object capsule = array.attr("__dlpack__")(nb::arg("stream") = executable.cudaStream());
  const auto foreign = std::make_shared<Foreign>();
  if (!nb::try_cast(capsule, *foreign, false) || foreign->device_id() != 0)
    fail("the input '{}' must be contiguous, and on the first CUDA device", name);
  return executable.borrow(fromDlpack(foreign->dtype()),
                           Shape(foreign->shape_ptr(), foreign->shape_ptr() + foreign->ndim()),
                           {foreign, const_cast<void*>(foreign->data())});
}

/// The tensor is complete, so no stream has to wait for it.
nb::object capsuleOf(const ResidentTensor& tensor, const nb::kwargs& options) {
  const std::optional<nb::dlpack::dtype> dtype = inDlpack(tensor.dtype());
  const nb::object device = options.attr("get")("dl_device");
  if (!dtype || nb::bool_(options.attr("get")("copy")) ||
      (!device.is_none() && !device.equal(nb::make_tuple(kCuda, 0))))
    throw nb::buffer_error(
        "only a tensor of a usual type can be shared, and only where it is; numpy() makes a copy");
  auto* const lent = new std::shared_ptr<void>(tensor.lend());
  const nb::capsule owner(
      lent, [](void* held) noexcept { delete static_cast<std::shared_ptr<void>*>(held); });
  const std::vector<std::size_t> sizes(tensor.shape().begin(), tensor.shape().end());
  return nb::cast(
      nb::ndarray<>(lent->get(), sizes.size(), sizes.data(), owner, nullptr, *dtype, kCuda, 0));
}

}  // namespace

nb::list runOnDevice(const Executable& executable, nb::handle inputs) {
  ResidentFeeds feeds;
  const nb::dict onHost;
  for (const auto& [key, array] : nb::cast<nb::dict>(inputs.attr("copy")())) {
    const auto name = castFor<std::string>("the name of an input", key);
    if (nb::isinstance<ResidentTensor>(array)) {
      feeds.emplace(name, nb::cast<ResidentTensor>(array));
    } else if (isOnCuda(array)) {
      feeds.emplace(name, borrowed(executable, name, array));
    } else {
      onHost[key] = array;
    }
  }
  for (const auto& [name, data] : feedsOf(onHost)) feeds.emplace(name, data);
  std::vector<ResidentTensor> outputs;
  Job("running").run([&] { outputs = executable.runOnDevice(feeds); });
  return nb::list(nb::cast(outputs));
}

void bindResident(nb::module_& module) {
  nb::class_<ResidentTensor>(
      module, "DeviceTensor",
      "A tensor on the CUDA device. Other libraries take it by DLPack, without a copy.")
      .def_prop_ro("dtype", [](const ResidentTensor& self) { return dtypeObject(self.dtype()); })
      .def_prop_ro("shape",
                   [](const ResidentTensor& self) { return nb::tuple(nb::cast(self.shape())); })
      .def(
          "numpy", [](const ResidentTensor& self) { return arrayOf(self.download()); },
          "Copies it to the host.")
      .def("__dlpack__", capsuleOf)
      .def("__dlpack_device__", [](const ResidentTensor&) { return nb::make_tuple(kCuda, 0); })
      .def("__repr__", [](const ResidentTensor& self) {
        return fmt::format("<DeviceTensor {}{}>", toString(self.dtype()),
                           nom::toString(self.shape()));
      });
}

}  // namespace nom::python
