cpp.has_header('protozero/pbf_reader.hpp', required: true)
zip = dependency('libzip', include_type: 'system')

sources = files(
  'src/Files.cpp',
  'src/npy/Npy.cpp',
  'src/npy/Npz.cpp',
  'src/onnx/Attributes.cpp',
  'src/onnx/Composites.cpp',
  'src/onnx/DataFile.cpp',
  'src/onnx/ExternalData.cpp',
  'src/onnx/Functions.cpp',
  'src/onnx/GraphReader.cpp',
  'src/onnx/GraphWriter.cpp',
  'src/onnx/Messages.cpp',
  'src/onnx/Notes.cpp',
  'src/onnx/Reader.cpp',
  'src/onnx/Sparse.cpp',
  'src/onnx/Spelling.cpp',
  'src/onnx/Tensors.cpp',
  'src/onnx/Types.cpp',
  'src/onnx/Wire.cpp',
  'src/onnx/Writer.cpp',
  'src/torchscript/Literals.cpp',
  'src/torchscript/ModelNotes.cpp',
  'src/torchscript/Parser.cpp',
  'src/torchscript/Printer.cpp',
  'src/torchscript/Reader.cpp',
  'src/torchscript/Scanner.cpp',
  'src/torchscript/ScriptBuilder.cpp',
  'src/torchscript/Types.cpp',
)
layer = {
  'headers': include_directories('include'),
  'own_headers': include_directories('src'),
  'uses': ['representations'],
  'libraries': [zip],
}
