// Each device has data of its own.
// REQUIRES: cpu
// RUN: %build %acc -O2 %s -o %t
// RUN: %run env BERTH_CPU_DEVICES=3 ACC_DEVICE_NUM=2 %t
#include "Inputs/arrays.h"

int main(void) {
  int a[1] = {0};
  EXPECT(acc_get_num_devices(acc_device_not_host) * 10 + acc_get_device_num(acc_device_default), 32);
  for (int device = 0; device < 3; device++) {
#pragma acc set device_num(device)
#pragma acc enter data create(a)
#pragma acc serial
    a[0] = 10 + device;
  }
  acc_memcpy_d2d(a, a, sizeof a, 0, 1);
  acc_set_device_num(0, acc_device_not_host);
#pragma acc update self(a)
  EXPECT(a[0], 11);
#pragma acc set device_type(host)
#pragma acc serial
  a[0] = 5;
  EXPECT(a[0] + (acc_deviceptr(a) == a), 6);
#pragma acc set device_type(default) device_num(-1)
#pragma acc update self(a)
  EXPECT(a[0], 12);
}
