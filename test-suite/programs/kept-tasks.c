// Work that is put off never outlives a task's or a thread's memory, and never hides from unchecked code.
// RUN: %build %cc -O2 %s -o %t && %cc -O0 %s -o %t.unoptimised
// RUN: %run timeout 60 %t && timeout 60 %t.unoptimised
#define N 4000
#include "Inputs/kernels.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

static int shared[N];

static void private_of_undeferred_task(void) {
  int own[N] = {0}, tasks = 0;
#pragma omp task if (0) firstprivate(own)
  {
    number(own);
    EXPECT(own[5], 5);
  }
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int count = 0; count < 100; count++) {
#pragma omp task shared(tasks)
#pragma omp atomic
    tasks++;
  }
  EXPECT(tasks, 100);
}

static void region_in_task(void) {
#pragma omp task
  {
#pragma omp target map(shared)
    shared[9] = 7;
#pragma omp parallel num_threads(2)
    EXPECT(shared[9], 7);
  }
#pragma omp taskwait
}

static void host_teams_in_regions(void) {
  for (int round = 0; round < 3; round++) {
#pragma omp teams num_teams(2)
    shared[omp_get_team_num()] = 0;
#pragma omp parallel num_threads(2)
#pragma omp target teams distribute if (target : 0)
    for (int i = 0; i < 1; i++)
      EXPECT(shared[i], 0);
#pragma omp parallel num_threads(2)
#pragma omp single
    {
      int sum = 0;
#pragma omp target teams distribute num_teams(1) reduction(+ : sum) if (target : 0)
      for (int i = 0; i < 10; i++)
        sum += i;
      EXPECT(sum, 45);
    }
  }
}

static sem_t rung, ready, seen;

// It has no checks, and runs on a thread that the C library starts by itself.
__attribute__((optnone, noinline)) static void on_timer(union sigval) {
  sem_post(&rung), sem_wait(&ready);
  EXPECT(shared[N - 1], N - 1);
  sem_post(&seen);
}

static void thread_of_timer(void) {
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer}, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, 0);
  sem_wait(&rung);
  number(shared);
  sem_post(&ready), sem_wait(&seen);
}

static void *with_own_array(void *key) {
  int *a = malloc(1 << 26);
  pthread_setspecific(*(pthread_key_t *)key, a);
  number(a);
  return 0;
}

static void freed_at_thread_exit(void) {
  pthread_key_t key;
  pthread_t thread;
  pthread_key_create(&key, free);
  pthread_create(&thread, 0, with_own_array, &key);
  pthread_join(thread, 0);
}

int main(void) {
  private_of_undeferred_task();
  region_in_task();
  host_teams_in_regions();
  thread_of_timer();
  freed_at_thread_exit();
}
