// The field numbers of ONNX's protobuf messages.
#pragma once

#include <cstdint>

namespace nom::onnx {

using Tag = std::uint32_t;

namespace model {
inline constexpr Tag kIrVersion = 1, kProducerName = 2, kGraph = 7, kOpsetImport = 8,
                     kTraining = 20, kFunction = 25;
}
namespace training {
inline constexpr Tag kInitialization = 1, kAlgorithm = 2, kInitializationBinding = 3,
                     kUpdateBinding = 4;
}
namespace annotation {
inline constexpr Tag kTensorName = 1, kParameters = 2;
}
namespace opset_id {
inline constexpr Tag kDomain = 1, kVersion = 2;
}
namespace graph {
inline constexpr Tag kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12,
                     kValueInfo = 13, kAnnotation = 14, kSparseInitializer = 15;
}
namespace node {
inline constexpr Tag kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5,
                     kDocString = 6, kDomain = 7, kOverload = 8, kMetadata = 9;
}
namespace attribute {
inline constexpr Tag kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6,
                     kFloats = 7, kInts = 8, kStrings = 9, kTensors = 10, kGraphs = 11,
                     kDocString = 13, kType = 20, kRefName = 21, kSparseTensor = 22,
                     kSparseTensors = 23;

/// The value of kType for a value in one of the fields from kFloat to kGraphs.
constexpr int typeOf(Tag field) { return static_cast<int>(field) - 1; }
}  // namespace attribute
namespace value_info {
inline constexpr Tag kName = 1, kType = 2;
}
namespace type {
inline constexpr Tag kTensor = 1, kSequence = 4, kElementType = 1, kShape = 2, kDim = 1,
                     kDimValue = 1, kDimParam = 2;
}
namespace tensor {
inline constexpr Tag kDims = 1, kDataType = 2, kFloats = 4, kInt32s = 5, kStrings = 6, kInt64s = 7,
                     kName = 8, kRaw = 9, kDoubles = 10, kUInt64s = 11, kDocString = 12,
                     kExternal = 13, kLocation = 14, kMetadata = 16;
}
namespace sparse_tensor {
inline constexpr Tag kValues = 1, kIndices = 2, kDims = 3;
}
namespace entry {
inline constexpr Tag kKey = 1, kValue = 2;
}
namespace function {
inline constexpr Tag kName = 1, kInput = 4, kOutput = 5, kAttribute = 6, kNode = 7,
                     kOpsetImport = 9, kDomain = 10, kAttributeWithDefault = 11, kOverload = 13;
}

/// Marks the name of a block that is one of an attribute's list of graphs.
inline constexpr const char* kListSuffix = "[]";

}  // namespace nom::onnx
