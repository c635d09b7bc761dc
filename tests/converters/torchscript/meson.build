test_sources = files('CommandTest.cpp', 'LoweringTest.cpp', 'TextTest.cpp')
