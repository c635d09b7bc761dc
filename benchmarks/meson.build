executable('accuracy', 'Accuracy.cpp', dependencies: [fmt, layers['runtime']])
