test_sources += files('PassesTest.cpp', 'PatternsTest.cpp', 'RulesTest.cpp', 'SimplifyTest.cpp', 'VerifyTest.cpp')
