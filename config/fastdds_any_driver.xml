<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS profile for nodes whose sensor drivers keep their default settings.
     Subscriptions ask for UDP, which steers such a driver away from its small shared-memory segment.
     What the nodes publish still travels through a large one. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shm</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <!-- Linux caps this at net.core.rmem_max. -->
      <receiveBufferSize>33554432</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="any_driver" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
  <subscriber profile_name="over_udp" is_default_profile="true">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
    <unicastLocatorList>
      <locator><udpv4/></locator>
    </unicastLocatorList>
  </subscriber>
  <!-- ROS asks for a port of its own for this topic, which rules out a locator list. -->
  <subscriber profile_name="ros_discovery_info">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
  </subscriber>
</profiles>
