test_sources = files('PagesTest.cpp', 'SnippetsTest.cpp')
