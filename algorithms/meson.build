sources = files(
  'src/Components.cpp',
  'src/Dominators.cpp',
  'src/Order.cpp',
  'src/PathMatcher.cpp',
  'src/SubgraphMatcher.cpp',
  'src/Traversals.cpp',
)
headers = include_directories('include')
uses = [layers['graph']]

archive = static_library(
  'nom_algorithms',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses],
)
archives += archive
layers += {
  'algorithms': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses),
}
