test_sources = files('EvaluatorTest.cpp', 'EveryOperatorTest.cpp', 'FoldingTest.cpp', 'OperatorsTest.cpp')
