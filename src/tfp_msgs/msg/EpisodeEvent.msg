# Something that happened in an episode or a take. Ignore kinds that you do not know.

string STARTED=started
string ENDED=ended      # detail starts with the reason.
string MARKER=marker    # The operator marked an event.
string VERDICT=verdict  # detail is "success" or "failure".
string WARNING=warning

std_msgs/Header header
string episode_id
string kind
string source  # The name of the node that reports it.
string detail
diagnostic_msgs/KeyValue[] values  # Further details. Ignore keys that you do not know.
