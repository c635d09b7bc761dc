test_sources += files('ByHandTest.cpp', 'ControlFlowTest.cpp', 'RewriterTest.cpp', 'TypeTest.cpp')
