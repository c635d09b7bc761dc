test_sources = files(
  'AssumptionsTest.cpp',
  'AutodiffTest.cpp',
  'BadInputTest.cpp',
  'CheckTest.cpp',
  'LegalizeTest.cpp',
  'NumericsTest.cpp',
  'PassesTest.cpp',
  'PatternsTest.cpp',
  'PipelineTest.cpp',
  'RulesTest.cpp',
  'SimplifyTest.cpp',
  'VerifyTest.cpp',
)
