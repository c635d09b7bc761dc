test_sources = files('ByHandTest.cpp', 'ControlFlowTest.cpp', 'RegistryTest.cpp', 'RewriterTest.cpp', 'TypeTest.cpp')
