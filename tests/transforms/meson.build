test_sources += files('AutodiffTest.cpp', 'PassesTest.cpp', 'PatternsTest.cpp', 'RulesTest.cpp', 'SimplifyTest.cpp', 'VerifyTest.cpp')
