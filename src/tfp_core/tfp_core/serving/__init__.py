"""One query over gRPC. The server keeps nothing: the memory and the clock travel with the client."""
