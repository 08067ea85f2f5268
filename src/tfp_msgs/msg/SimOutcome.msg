# The simulator's judgement of the current scene, from its geometry. Never an input of the policy.

std_msgs/Header header
int64 seed
builtin_interfaces/Time reset_stamp  # Identifies the reset that made this scene.

bool done  # The verdict is final.
bool success
string reason

string[] event_names
float64[] event_times_s  # Since the reset.

string[] quantity_names  # The timed quantities that success depends on, such as "immersion".
float64[] quantities_s   # NaN until measured.

diagnostic_msgs/KeyValue[] values  # Further details. Ignore keys that you do not know.
