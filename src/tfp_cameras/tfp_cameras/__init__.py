"""RealSense and USB camera nodes that stamp each frame with its capture time."""
