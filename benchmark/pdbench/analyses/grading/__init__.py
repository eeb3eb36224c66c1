"""The master scale and the traffic lights that several analyses share."""
