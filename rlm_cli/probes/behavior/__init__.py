"""Running two versions of a function on the same inputs."""
