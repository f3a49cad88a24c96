/**:
  ros__parameters:
    schedule:
      tracker: {task: tracker, sensor: '', trigger: time, cpu: 1, offset_ms: 0.0, period_ms: 5.0, execution_ms: 0.1}
      camera_0: {task: camera, sensor: camera, trigger: time, cpu: 0, offset_ms: 2.1, period_ms: 25.0, execution_ms: 22.9}
      lidar: {task: lidar, sensor: lidar, trigger: event, offset_ms: 0.0, execution_ms: 12.4}
      segmentation: {task: segmentation, sensor: lidar, trigger: event, offset_ms: 0.0, execution_ms: 62.5}
