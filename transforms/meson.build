fs = import('fs')
simplifying = ''
foreach name : ['activations.rules', 'normalizations.rules', 'products.rules', 'arithmetic.rules', 'movement.rules']
  simplifying += '{"' + name + '", R"rules(' + fs.read('rules' / name) + ')rules"},\n'
endforeach
configure_file(
  input: 'src/passes/RuleFiles.h.in',
  output: 'RuleFiles.h',
  configuration: {
    'GRADIENTS': fs.read('rules/gradients.rules'),
    'NO_OPS': fs.read('rules/no_ops.rules'),
    'SIMPLIFYING': simplifying,
  },
)

sources = files(
  'src/autodiff/Autodiff.cpp',
  'src/autodiff/Backward.cpp',
  'src/autodiff/Control.cpp',
  'src/autodiff/Formulas.cpp',
  'src/autodiff/Helpers.cpp',
  'src/autodiff/Kit.cpp',
  'src/autodiff/Ranks.cpp',
  'src/autodiff/Sequences.cpp',
  'src/autodiff/Split.cpp',
  'src/autodiff/Subgraphs.cpp',
  'src/autodiff/Windows.cpp',
  'src/language/Expression.cpp',
  'src/language/Instantiate.cpp',
  'src/language/Lexer.cpp',
  'src/language/Parser.cpp',
  'src/language/Patterns.cpp',
  'src/language/Resolver.cpp',
  'src/language/RuleSet.cpp',
  'src/language/Source.cpp',
  'src/language/Statements.cpp',
  'src/language/Term.cpp',
  'src/matching/Attributes.cpp',
  'src/matching/Driver.cpp',
  'src/matching/Explain.cpp',
  'src/matching/Fire.cpp',
  'src/matching/Matcher.cpp',
  'src/matching/RuleIndex.cpp',
  'src/passes/BuiltInRules.cpp',
  'src/passes/ChannelsLast.cpp',
  'src/passes/Clean.cpp',
  'src/passes/Convolutions.cpp',
  'src/passes/Dense.cpp',
  'src/passes/FoldConstants.cpp',
  'src/passes/ForFusion.cpp',
  'src/passes/Fuse.cpp',
  'src/passes/Grouping.cpp',
  'src/passes/Lower.cpp',
  'src/passes/MergeDuplicates.cpp',
  'src/passes/Pipeline.cpp',
  'src/passes/RaiseOpset.cpp',
  'src/passes/Shapes.cpp',
  'src/passes/Structure.cpp',
  'src/passes/Trial.cpp',
  'src/script/Activations.cpp',
  'src/script/Aliases.cpp',
  'src/script/Arithmetic.cpp',
  'src/script/Call.cpp',
  'src/script/Containers.cpp',
  'src/script/Control.cpp',
  'src/script/Creation.cpp',
  'src/script/Emitter.cpp',
  'src/script/Form.cpp',
  'src/script/Layers.cpp',
  'src/script/Lowerer.cpp',
  'src/script/Movement.cpp',
  'src/script/Objects.cpp',
  'src/script/Reductions.cpp',
  'src/script/Script.cpp',
  'src/script/SumToSize.cpp',
  'src/verify/Check.cpp',
  'src/verify/CheckGradient.cpp',
  'src/verify/Compare.cpp',
  'src/verify/Dice.cpp',
  'src/verify/Samples.cpp',
  'src/verify/Specimen.cpp',
  'src/verify/StepChecker.cpp',
  'src/verify/Verify.cpp',
)
headers = include_directories('include', 'internal')
uses = [layers['kernels']]

archive = static_library(
  'nom_transforms',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses],
  kwargs: precompiled,
)
archives += archive
layers += {
  'transforms': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses),
}
