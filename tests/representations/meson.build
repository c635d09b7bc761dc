test_sources += files('RewriterTest.cpp', 'TypeTest.cpp')
