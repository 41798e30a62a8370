"""The frame of the gRPC service: its server, its clients, and its periodic tasks."""
