# A starting point for a vehicle. A driver that publishes CameraInfo and /tf_static needs only the topics.
/**:
  ros__parameters:
    base_frame: base_link
    odometry_topic: /odom
    sensors:
      camera:
        topic: /camera/image_raw
        time_offset_ms: 0.0
        # calibration_file: camera.yaml
        # mount: {xyz_m: [1.6, 0.0, 1.4], rpy_deg: [0.0, 2.0, 0.0]}
      lidar:
        topic: /lidar/points
        # mount: {xyz_m: [1.0, 0.0, 1.9]}
    tracker:
      vehicle_width_m: 1.9
