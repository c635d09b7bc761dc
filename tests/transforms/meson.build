test_sources += files('PassesTest.cpp', 'PatternsTest.cpp', 'RulesTest.cpp', 'SimplifyTest.cpp', 'VerifyTest.cpp')
test_sources += files('BadInputTest.cpp')
