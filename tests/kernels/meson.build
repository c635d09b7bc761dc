test_sources += files('EvaluatorTest.cpp', 'FoldingTest.cpp', 'OperatorsTest.cpp')
