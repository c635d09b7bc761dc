test_sources += files(
  'AssumptionsTest.cpp',
  'AutodiffTest.cpp',
  'BadInputTest.cpp',
  'CheckTest.cpp',
  'NumericsTest.cpp',
  'PassesTest.cpp',
  'PatternsTest.cpp',
  'RulesTest.cpp',
  'SimplifyTest.cpp',
  'VerifyTest.cpp',
)
