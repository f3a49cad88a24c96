# The settings that `crosswalk run` used.
/**:
  ros__parameters:
    base_frame: base_link
    front_offset_m: 3.7
    odometry_topic: /odom
    use_sim_time: false
    schedule:
      camera_0:
        task: camera
        sensor: camera
        trigger: time
        cpu: 0
        offset_ms: 0.0
        period_ms: 5.0
        stages: [reduce]
      camera_1:
        task: camera
        sensor: camera
        trigger: time
        cpu: 1
        offset_ms: 0.0
        period_ms: 5.0
        stages: [find_segments, pair_edges]
      camera_2:
        task: camera
        sensor: camera
        trigger: time
        cpu: 2
        offset_ms: 0.0
        period_ms: 5.0
        stages: [group_stripes, check_groups, locate]
      tracker: {task: tracker, sensor: '', trigger: time, cpu: 3, offset_ms: 0.0, period_ms: 5.0}
      lidar: {task: lidar, sensor: lidar, trigger: event, offset_ms: 0.0}
      segmentation: {task: segmentation, sensor: lidar, trigger: event, offset_ms: 0.0}
    sensors:
      camera:
        topic: /camera/image_raw/compressed
        time_offset_ms: 0.0
        mount:
          xyz_m: [0.0, 0.0, 1.4]
          rpy_deg: [0.0, 0.0, 0.0]
        info_topic: ''
        hfov_deg: 70.0
      lidar: {topic: /lidar/points, time_offset_ms: -5.0, info_topic: ''}
    camera: {min_score: 0.5, hidden_m: 8.0, mount_sigma_deg: 4.0, pitch_sigma_deg: 0.5}
    lidar: {max_range_m: 55.0, half_width_m: 18.0, accumulate_scans: 24}
    tracker: {vehicle_width_m: 1.9, confirm_evidence: 1.6, max_delay_ms: 500.0, silence_ms: 400.0, max_tracks: 32}
    segmentation: {model: '', precision: auto, device: auto, threads: 0}
    realtime: {priority: 40, idle_segmentation: true}
