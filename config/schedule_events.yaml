# Lowest latency: every detector starts when its data arrives.
/**:
  ros__parameters:
    schedule:
      camera_0: {task: camera, trigger: event}
      camera_1: {task: camera, trigger: event}
      tracker: {task: tracker, offset_ms: 0, period_ms: 5}
      lidar: {task: lidar, trigger: event}
      segmentation: {task: segmentation, trigger: event}
