# What the driver is doing, and why.

string LOCKED=locked        # Not enabled. Holds its pose and refuses commands.
string HOLDING=holding      # Enabled, with nothing to follow.
string FOLLOWING=following  # Executing the commands of `source`.
string HOMING=homing
string FAULT=fault          # Latched until the next enable.

std_msgs/Header header
string state
bool enabled
bool moving        # The commanded motion has not yet come to rest.
string source      # "policy", "teleop", "home", or empty.
string episode_id  # Of the last accepted chunk.
string reason      # Why the driver holds, is locked or has faulted.

string link
bool simulated
uint32[] motor_codes    # The vendor's bit masks, one per motor.
string[] motor_errors   # The same in words.
float64 tracking_error  # Largest gap between commanded and measured arm joints, in rad.
uint64 chunks_accepted
uint64 chunks_refused

diagnostic_msgs/KeyValue[] values  # Further details. Ignore keys that you do not know.
