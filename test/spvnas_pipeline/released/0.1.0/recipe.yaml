/**:
  ros__parameters:
    data:
      classes: semantickitti
      validation: ['08']
    augmentation: {view_deg: 360.0, wedges: 2, pastes: 1, stretch: 0.12, dropped_beams: 0.2, moved_sensor: 0.12, own_roof: 0.2, intensity_spread: 0.06, no_intensity: 0.1}
    network:
      voxel_m: 0.5
      widths: [8, 8, 8, 8, 8, 8, 8, 8, 8]
      inner: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
      depths: [1, 1, 1, 1, 1, 1, 1, 1]
    training: {steps: 40, batch: 1, rate: 0.05, weight_decay: 0.1, class_balance: 0.3, averaged_share: 0.2, seed: 0, notice: ''}
    supernet:
      voxels_m: [0.5, 0.8]
      narrowest: [8, 8, 8, 8, 8, 8, 8, 8, 8]
      widest: [8, 8, 8, 8, 8, 8, 8, 8, 8]
      inner: [0.5, 1.0]
    search: {max_ms: 0.0, max_gmacs: 0.06, threads: 0, method: evolution, population: 3, generations: 2, calibration_scenes: 1, scans: 1}
    machine: {device: cpu, backend: native, loaders: 0, checkpoint_steps: 38, validation_steps: 500, workers: 1, ray_address: ''}
