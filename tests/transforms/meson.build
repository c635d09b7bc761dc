test_sources += files('PassesTest.cpp', 'PatternsTest.cpp', 'RulesTest.cpp', 'VerifyTest.cpp')
