# A search small enough for minutes on one core. Sequences 05 and 08 only give the final scores.
data: {validation: ["05", "08"]}
augmentation: {view_deg: 180}
training: {steps: 350, rate: 0.012}
network: # the baseline: SPVCNN with cr 0.25
  voxel_m: 0.2
  widths: [8, 8, 16, 32, 64, 64, 32, 24, 24]
  depths: [2, 2, 2, 2, 2, 2, 2, 2]
supernet:
  voxels_m: [0.15, 0.2, 0.25, 0.3]
  narrowest: [16, 16, 16, 16, 16, 16, 16, 16, 16]
  widest: [32, 32, 48, 64, 64, 64, 48, 32, 32]
  held_out: ["06", "07"]
search: {population: 10, generations: 4, calibration_scenes: 4, scans: 4, threads: 1}
machine: {workers: 1, checkpoint_steps: 175}
