sources = files(
  'src/Attributes.cpp',
  'src/Axes.cpp',
  'src/Builder.cpp',
  'src/Cloner.cpp',
  'src/Coalesce.cpp',
  'src/ControlFlow.cpp',
  'src/DType.cpp',
  'src/Dim.cpp',
  'src/Editor.cpp',
  'src/Edits.cpp',
  'src/Inference.cpp',
  'src/Module.cpp',
  'src/Queries.cpp',
  'src/Reorder.cpp',
  'src/Rewriter.cpp',
  'src/Script.cpp',
  'src/Selections.cpp',
  'src/Signature.cpp',
  'src/TensorData.cpp',
  'src/Type.cpp',
  'src/Values.cpp',
  'src/operators/Activations.cpp',
  'src/operators/Attention.cpp',
  'src/operators/Bodies.cpp',
  'src/operators/Control.cpp',
  'src/operators/Einsum.cpp',
  'src/operators/Linear.cpp',
  'src/operators/Losses.cpp',
  'src/operators/Movement.cpp',
  'src/operators/Normalizations.cpp',
  'src/operators/Pointwise.cpp',
  'src/operators/Rearrangements.cpp',
  'src/operators/Reductions.cpp',
  'src/operators/Resize.cpp',
  'src/operators/Rows.cpp',
  'src/operators/Shapes.cpp',
  'src/operators/Table.cpp',
  'src/operators/Windows.cpp',
)
headers = include_directories('include', 'internal')
uses = [layers['algorithms']]

archive = static_library(
  'nom_representations',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses],
  kwargs: precompiled,
)
archives += archive
layers += {
  'representations': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses),
}
