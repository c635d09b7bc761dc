test_sources = files('EvaluatorTest.cpp', 'EveryOperatorTest.cpp', 'FoldingTest.cpp', 'KnownValues.cpp',
  'OperatorsTest.cpp', 'QuantizedTest.cpp', 'RandomTest.cpp', 'RecurrentTest.cpp')
