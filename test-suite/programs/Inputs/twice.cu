__global__ static void double_each(int *values) { values[threadIdx.x] *= 2; }

void twice(int *on_device, int count) { double_each<<<1, count>>>(on_device); }
