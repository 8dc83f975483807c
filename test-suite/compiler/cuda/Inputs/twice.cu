__global__ void twice(const int *from, int *to) { *to = 2 * *from; }

int main() {
  int values[2] = {21};
  // With no GPU it stops here.
#pragma memcuda map(values)
#pragma memcuda update(values)
  twice<<<1, 1>>>(values, values + 1);
#pragma memcuda update(values)
  return values[1] != 42;
}
