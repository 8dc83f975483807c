// A container that keeps its elements on the device.
template <class T> class Field {
  int count;
  T *values;

public:
  explicit Field(int count) : count(count), values(new T[count]) {
#pragma acc enter data copyin(this) create(values[ : count])
  }

  ~Field() {
#pragma acc exit data delete (values[ : count], this)
    delete[] values;
  }

#pragma acc routine seq
  T at(int i) const { return values[i]; }

  void fill(T value) {
#pragma acc kernels present(values[ : count])
    for (int i = 0; i < count; i++)
      values[i] = value;
  }

  void add(const Field &other) {
#pragma acc parallel loop
    for (int i = 0; i < count; i++)
      values[i] += other.at(i);
  }

  T sum() const {
    T all = 0;
#pragma acc parallel loop reduction(+ : all)
    for (int i = 0; i < count; i++)
      all += at(i);
    return all;
  }
};
