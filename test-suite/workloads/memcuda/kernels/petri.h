/* Trajectories of a stochastic Petri net, for one set of firing rates in each batch. The net is a
   closed production line: a part moves on when the next station has room for it. */
#include "arrays.h"

/* Place s holds the parts at station s, and place STATIONS + s the room that is left there. */
enum { STATIONS = 16, PLACES = 2 * STATIONS, TRANSITIONS = STATIONS, THREADS = 128 };
/* A trajectory's results are its last marking, then the number of firings. */
enum { RESULTS = PLACES + 1 };

struct alignas(8) Transition {
  unsigned char from[2], to[2];
  /* As a share of the highest possible rate, out of 65536. */
  unsigned rate;
};

static void mark_initially(unsigned *marking) {
  for (int s = 0; s < STATIONS; s++) marking[s] = 1 + s % 4, marking[STATIONS + s] = 5 - s % 4;
}

static Transition *make_nets(int batches) {
  Transition *nets = (Transition *)malloc(sizeof(Transition) * TRANSITIONS * batches);
  for (int i = 0; i < TRANSITIONS * batches; i++) {
    unsigned char here = i % STATIONS, next = (i + 1) % STATIONS;
    unsigned char room_here = STATIONS + here, room_next = STATIONS + next;
    nets[i] = {{here, room_next}, {next, room_here}, (unsigned)(16384 + 49152 * noise(i))};
  }
  return nets;
}

/* SplitMix64, so that neighbouring seeds give unrelated streams. */
static __device__ unsigned long next_random(unsigned long &state) {
  unsigned long z = state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

/* A thread for each trajectory. By uniformisation, a step draws any transition, which then fires
   with the probability of its rate if it is enabled. */
__global__ void simulate(const Transition *net, const unsigned *initial, unsigned *results,
                         int trajectories, int steps, int batch) {
  __shared__ Transition transitions[TRANSITIONS];
  __shared__ unsigned tokens[PLACES][THREADS];
  int me = threadIdx.x, trajectory = blockIdx.x * THREADS + me;
  if (me < TRANSITIONS) transitions[me] = net[me];
  __syncthreads();
  if (trajectory >= trajectories) return;

  for (int p = 0; p < PLACES; p++) tokens[p][me] = initial[p];
  unsigned long state = (unsigned long)batch * trajectories + trajectory;
  unsigned firings = 0;
  for (int step = 0; step < steps; step++) {
    unsigned long random = next_random(state);
    Transition t = transitions[(random >> 16) % TRANSITIONS];
    if (random % 65536 >= t.rate || !tokens[t.from[0]][me] || !tokens[t.from[1]][me]) continue;
    tokens[t.from[0]][me]--, tokens[t.from[1]][me]--;
    tokens[t.to[0]][me]++, tokens[t.to[1]][me]++;
    firings++;
  }
  for (int p = 0; p < PLACES; p++) results[p * trajectories + trajectory] = tokens[p][me];
  results[PLACES * trajectories + trajectory] = firings;
}
