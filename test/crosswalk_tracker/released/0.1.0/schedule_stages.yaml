# One part of the detector per core: the other allocation of Lee, Jang and Sunwoo (2016).
/**:
  ros__parameters:
    schedule:
      camera_0: {task: camera, cpu: 0, period_ms: 5, stages: [reduce]}
      camera_1: {task: camera, cpu: 1, period_ms: 5, stages: [find_segments, pair_edges]}
      camera_2: {task: camera, cpu: 2, period_ms: 5, stages: [group_stripes, check_groups, locate]}
      tracker: {task: tracker, cpu: 3, period_ms: 5}
      lidar: {task: lidar, trigger: event}
      segmentation: {task: segmentation, trigger: event}
