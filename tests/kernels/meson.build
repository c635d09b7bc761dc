test_sources += files('EvaluatorTest.cpp')
