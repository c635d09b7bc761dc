test_sources += files(
  'AutodiffTest.cpp',
  'BadInputTest.cpp',
  'PassesTest.cpp',
  'PatternsTest.cpp',
  'RulesTest.cpp',
  'SimplifyTest.cpp',
  'VerifyTest.cpp',
)
