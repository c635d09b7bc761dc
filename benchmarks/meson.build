executable('accuracy', 'Accuracy.cpp', dependencies: [fmt, layers['runtime']])
executable('rewriting', 'Rewriting.cpp', dependencies: [fmt, layers['transforms']])
executable('graphs', 'Graphs.cpp', dependencies: [fmt, boost, layers['algorithms']])
executable('gpu_timings', 'gpu/Timings.cpp', dependencies: [fmt, layers['runtime']])
