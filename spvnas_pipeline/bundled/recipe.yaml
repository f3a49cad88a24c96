# What made model.safetensors. MODEL_CARD.md gives the data and the command.
data:
  classes: semantickitti
  validation: ["08"]
augmentation:
  view_deg: 270
  wedges: 6
  pastes: 2
  stretch: 0.12
  dropped_beams: 0.3
  moved_sensor: 0.3
  own_roof: 0.2
  intensity_spread: 0.06
  no_intensity: 0.1
network:
  voxel_m: 0.2
  widths: [32, 32, 48, 64, 80, 64, 48, 32, 32]
  inner: [1, 1, 1, 1, 1, 1, 1, 1]
  depths: [1, 1, 2, 2, 2, 1, 1, 1]
training:
  steps: 10000
  batch: 1
  rate: 0.006
  weight_decay: 0.2
  class_balance: 0.3
  averaged_share: 0.2
  seed: 0
  notice: >-
    The bundled model is for non-commercial use (trained on SemanticKITTI, CC BY-NC-SA)
    and not for finding people.
