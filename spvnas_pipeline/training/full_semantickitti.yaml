# For all 19,130 training scans, on GPUs. It has never been run to its end: see docs/training.md.
data:
  train: ["00", "01", "02", "03", "04", "05", "06", "07", "09", "10"]
  validation: ["08"]
augmentation: {view_deg: 360, wedges: 2, pastes: 2, stretch: 0.05, dropped_beams: 0.1, no_intensity: 0.05}
network: # SPVCNN at full width
  voxel_m: 0.05
  widths: [32, 32, 64, 128, 256, 256, 128, 96, 96]
  depths: [2, 2, 2, 2, 2, 2, 2, 2]
training:
  steps: 36000 # as many scenes as 15 passes over the scans
  batch: 8
  rate: 0.003
  notice: For non-commercial use (trained on SemanticKITTI, CC BY-NC-SA).
supernet: # the published widths, and two coarser voxel sizes
  voxels_m: [0.05, 0.075, 0.1]
  narrowest: [32, 16, 32, 64, 128, 128, 64, 48, 48]
  widest: [32, 48, 96, 192, 384, 384, 192, 128, 128]
  inner: [0.125, 0.25, 0.5, 0.75, 1]
  held_out: ["05", "07"]
search: {population: 50, generations: 20, calibration_scenes: 16, scans: 64}
machine: {loaders: 4, checkpoint_steps: 500, validation_steps: 2000, workers: 1}
