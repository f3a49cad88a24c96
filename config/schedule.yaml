# Whole task per core: the table of Lee, Jang and Sunwoo (2016), plus LiDAR and segmentation.
/**:
  ros__parameters:
    schedule:
      camera_0: {task: camera, cpu: 0, offset_ms: 0, period_ms: 15}
      camera_1: {task: camera, cpu: 1, offset_ms: 5, period_ms: 15}
      camera_2: {task: camera, cpu: 2, offset_ms: 10, period_ms: 15}
      tracker: {task: tracker, cpu: 3, offset_ms: 0, period_ms: 5}
      lidar: {task: lidar, trigger: event}
      segmentation: {task: segmentation, trigger: event}
