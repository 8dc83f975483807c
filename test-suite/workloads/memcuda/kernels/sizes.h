/* The size of each program. The full ones aim at a region of 150 to 400 ms on an H100. */
#pragma once

struct Size {
  int full, small;
};

/* Time grows with the cube of the side. */
constexpr Size MATMUL_SIDE = {11264, 72};

/* Time grows with the samples and with the cube of the side. */
constexpr Size MRI_Q_SIDE = {128, 7}, MRI_Q_SAMPLES = {196608, 300};
constexpr Size MRI_FHD_SIDE = {128, 7}, MRI_FHD_SAMPLES = {196608, 300};

/* Time grows with the atoms and with the cube of the side. */
constexpr Size COULOMB_SIDE = {256, 10}, COULOMB_ATOMS = {40000, 300};

/* Time grows with the batches and the steps. The trajectories set how much of the GPU a launch
   takes. */
constexpr Size PETRI_BATCHES = {64, 5}, PETRI_STEPS = {40000, 200};
constexpr Size PETRI_TRAJECTORIES = {2048, 150};

/* Time grows with the sets and, until a launch fills the GPU, linearly with the points. */
constexpr Size TPACF_SETS = {160, 5}, TPACF_POINTS = {8192, 300};
