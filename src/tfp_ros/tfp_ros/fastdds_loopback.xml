<?xml version="1.0" encoding="UTF-8"?>
<!-- fastdds.xml with UDP held to loopback. ROS adds its localhost-only transport after a
     profile's own, so an unrestricted one here would undo the isolation. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <maxMessageSize>4194304</maxMessageSize>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <maxInitialPeersRange>32</maxInitialPeersRange>
      <interfaceWhiteList>
        <address>127.0.0.1</address>
      </interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="tfp" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
  <!-- A service drops its reply if it has not discovered the caller within this time, 0.1 s by
       default, which a busy machine exceeds. It blocks meanwhile, so a real arm keeps the default. -->
  <data_writer profile_name="service">
    <qos>
      <reliability>
        <max_blocking_time><sec>2</sec></max_blocking_time>
      </reliability>
    </qos>
  </data_writer>
</profiles>
