// Routines that only another file calls.
int factor;
#pragma acc declare create(factor)

#pragma acc routine seq
int scaled(int value) { return factor * value; }

#pragma acc routine vector
int row_sum(const int *row, int count) {
  int sum = 0;
#pragma acc loop vector reduction(+ : sum)
  for (int j = 0; j < count; j++)
    sum += row[j];
  return sum;
}

#pragma acc routine gang
void increment(int *all, int count) {
#pragma acc loop gang vector
  for (int i = 0; i < count; i++)
    all[i]++;
}
