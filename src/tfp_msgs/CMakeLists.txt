cmake_minimum_required(VERSION 3.16)
project(tfp_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)

set(dependencies action_msgs builtin_interfaces diagnostic_msgs std_msgs trajectory_msgs)
foreach(dependency IN LISTS dependencies)
  find_package(${dependency} REQUIRED)
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${dependencies})

# Most of the build goes on reading the same C++ headers for each interface. Whether the generated
# files can be compiled together depends on the generators, so only those of the wheels do it.
option(TFP_JOINED_SOURCES "Compile each C++ type support as one file" OFF)
if(TFP_JOINED_SOURCES)
  foreach(support c cpp fastrtps_c fastrtps_cpp introspection_cpp)
    set_target_properties(${PROJECT_NAME}__rosidl_typesupport_${support} PROPERTIES UNITY_BUILD ON)
  endforeach()
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
