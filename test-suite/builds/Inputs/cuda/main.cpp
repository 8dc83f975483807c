void launch(const float *in, float *out);

int main() { launch(nullptr, nullptr); }
