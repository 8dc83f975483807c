// A program with no offload code of its own.
extern "C" void from_static();

int main() { from_static(); }
