package harness

// DockerRoot returns the directory into which Debian's docker.io, containerd,
// runc and busybox-static are unpacked, or skips the test.
func DockerRoot(t T) string {
	t.Helper()
	return getFetchedPath(t, "docker")
}
