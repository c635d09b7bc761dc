// NumPy's file format for one array.
#pragma once

#include <string>
#include <string_view>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Representations/TensorData.h"

namespace nom::npy {

inline constexpr std::string_view kMagic = "\x93NUMPY";

/// Takes either byte order, and Fortran order too.
TensorData decode(std::string_view bytes);
/// How long the whole file must be, by the header at the start of `bytes`.
std::size_t declaredLength(std::string_view bytes);
/// The arrays of an `.npz`, which is a zip archive of such files.
std::vector<converters::NamedTensor> decodeArchive(std::string_view bytes);
/// What goes before the tensor's bytes.
std::string encodeHeader(const TensorData& tensor);

}  // namespace nom::npy
