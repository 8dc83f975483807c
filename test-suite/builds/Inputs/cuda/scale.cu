__global__ void scale(const float *in, float *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

void launch(const float *in, float *out) { scale<<<1, 32>>>(in, out); }
