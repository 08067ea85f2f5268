"""One query over gRPC. The server keeps nothing: the client has the memory and the clock."""

import os

# gRPC reads this as it loads, and would otherwise log each failure beside our own message.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
