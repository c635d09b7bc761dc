page_texts = {}
foreach name : ['common.html', 'trace.html', 'model.html', 'graph.js', 'layout.js', 'drawing.js', 'details.js', 'model.js']
  page_texts += {name.underscorify(): fs.read('page' / name)}
endforeach
configure_file(input: 'src/PageTexts.h.in', output: 'PageTexts.h', configuration: page_texts)

sources = files(
  'src/Capture.cpp',
  'src/Costs.cpp',
  'src/Diff.cpp',
  'src/DotWriter.cpp',
  'src/FlowPicture.cpp',
  'src/Folding.cpp',
  'src/Graphviz.cpp',
  'src/Labels.cpp',
  'src/Layers.cpp',
  'src/Look.cpp',
  'src/Outline.cpp',
  'src/Paint.cpp',
  'src/Pairing.cpp',
  'src/Pictures.cpp',
  'src/Repeats.cpp',
  'src/Scene.cpp',
  'src/Structure.cpp',
  'src/Trace.cpp',
  'src/Units.cpp',
  'src/Untangle.cpp',
  'src/Html.cpp',
  'src/Page.cpp',
)
layer = {
  'headers': include_directories('include'),
  'own_headers': include_directories('.', 'src'),
  'uses': ['representations'],
  'libraries': [dependency('nlohmann_json', include_type: 'system')],
  'options': lightly,
}
