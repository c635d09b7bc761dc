#include "nomnigraph/Cli/Main.h"

int main(int argc, char** argv) { return nom::cli::main(argc, argv); }
