# The policy's memory after one query.

std_msgs/Header header  # The observation's stamp.
string episode_id
uint32 query_index      # 0 for the first query of an episode.

string[] streams                         # The observation's topics, reference camera first.
builtin_interfaces/Time[] stream_stamps  # The stamp of the message used from each.

float64 dt_s                # The interval that the memory advanced by.
float32[] state
float32[] time_constants_s  # Empty for a memory that has none.
float32[] write_gains       # 1 - exp(-dt / tau). Empty for a memory that has none.

float64 latency_s    # From the observation's stamp to publication, on the node's clock.
float64 inference_s  # Decoding and the query, on the steady clock.

diagnostic_msgs/KeyValue[] values  # Further details. Ignore keys that you do not know.
