simplifying = ''
foreach name : ['activations.rules', 'normalizations.rules', 'attention.rules', 'rotary.rules', 'adapters.rules',
  'products.rules', 'padding.rules', 'convolutions.rules', 'arithmetic.rules', 'movement.rules', 'quantization.rules']
  simplifying += '{"' + name + '", R"rules(' + fs.read('optimize' / name) + ')rules"},\n'
endforeach
configure_file(
  input: 'optimize/RuleFiles.h.in',
  output: 'RuleFiles.h',
  configuration: {'NO_OPS': fs.read('optimize/no_ops.rules'), 'PADDING': fs.read('optimize/padding.rules'), 'SIMPLIFYING': simplifying},
)
configure_file(
  input: 'autodiff/GradientRules.h.in',
  output: 'GradientRules.h',
  configuration: {'GRADIENTS': fs.read('autodiff/gradients.rules')},
)

configure_file(
  input: 'legalize/LoweringRules.h.in',
  output: 'LoweringRules.h',
  configuration: {'LOWERINGS': fs.read('legalize/lowerings.rules')},
)

sources = files(
  'optimize/BuiltInRules.cpp',
  'optimize/Cleaning.cpp',
  
  'optimize/FoldAsBuilt.cpp',
  'optimize/FoldConstants.cpp',
  'optimize/MergeDuplicates.cpp',
  'optimize/NewerOpsets.cpp',
  'optimize/Optimize.cpp',
  'optimize/RunAhead.cpp',
  'optimize/Shapes.cpp',
  'optimize/Structure.cpp',
  'legalize/Legalize.cpp',
  'legalize/Opset.cpp',
  'fuse/ChannelsLast.cpp',
  'fuse/Dense.cpp',
  'fuse/ForFusion.cpp',
  'fuse/Fuse.cpp',
  'fuse/Grouping.cpp',
  'fuse/Lowering.cpp',
  'Check.cpp',
  'autodiff/Autodiff.cpp',
  'autodiff/Backward.cpp',
  'autodiff/CheckGradient.cpp',
  'autodiff/Control.cpp',
  'autodiff/Formulas.cpp',
  'autodiff/Picking.cpp',
  'autodiff/Split.cpp',
  'autodiff/Subgraphs.cpp',
  'script/Activations.cpp',
  'script/Aliases.cpp',
  'script/Arithmetic.cpp',
  'script/Call.cpp',
  'script/Containers.cpp',
  'script/Control.cpp',
  'script/Creation.cpp',
  'script/Form.cpp',
  'script/Layers.cpp',
  'script/Lowerer.cpp',
  'script/Movement.cpp',
  'script/Objects.cpp',
  'script/Reductions.cpp',
  'script/Script.cpp',
  'legalize/Fit.cpp',
  'legalize/Float16.cpp',
  'legalize/Hazards.cpp',
  'legalize/LowerArithmetic.cpp',
  'legalize/LowerFourier.cpp',
  'legalize/LowerMovement.cpp',
  'legalize/LowerStructure.cpp',
  'legalize/LowerWindows.cpp',
  'legalize/Partition.cpp',
  'legalize/Regions.cpp',
  'legalize/Targets.cpp',
  'edit/CompareModels.cpp',
  'edit/Dynamic.cpp',
  'edit/Edit.cpp',
  'edit/Join.cpp',
  'edit/Part.cpp',
  'edit/Reduce.cpp',
)
layer = {
  'headers': include_directories('include', 'internal'),
  'own_headers': include_directories('.'),
  'uses': ['rewriting'],
  'options': lightly,
}
