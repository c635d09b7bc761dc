sources = files(
  'src/Components.cpp',
  'src/Dominators.cpp',
  'src/Order.cpp',
  'src/PathMatcher.cpp',
  'src/SubgraphMatcher.cpp',
  'src/Traversals.cpp',
)
layer = {
  'headers': include_directories('include'),
  'own_headers': include_directories('src'),
  'uses': ['nomnigraph'],
}
