# The examples see only what a user's program would.
demo_models = declare_dependency(
  link_with: static_library('demo_models', 'demo/Models.cpp', dependencies: nomnigraph_dep),
  include_directories: include_directories('demo'),
  dependencies: nomnigraph_dep,
)
make_models = executable('make_models', 'demo/MakeModels.cpp', dependencies: demo_models)
examples = [make_models]
foreach name : ['analysis_pass', 'text_rule', 'vendor_operator', 'weights_rule']
  examples += executable(name + '_example', name / 'main.cpp', dependencies: nomnigraph_dep)
endforeach

examples += executable('own_project_example', 'own_project/main.cpp', dependencies: nomnigraph_dep)

boost = dependency('boost', include_type: 'system')
examples += executable('critical_path', 'graphs/CriticalPath.cpp', dependencies: [nomnigraph_dep, boost])
examples += executable('fit_curve_example', 'arrays/FitCurve.cpp', dependencies: nomnigraph_dep)
examples += executable('lstm_example', 'arrays/Lstm.cpp', dependencies: nomnigraph_dep)
