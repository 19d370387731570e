package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// profile returns the flag that turns bootstream's profiler on, and profiles it
// from its start until stop is called. A CPU profile's length is fixed in
// advance, so it takes many short ones: `go tool pprof` merges its arguments.
func (t *trial) profile(name string) (args []string, stop func()) {
	if t.bench.profileDir == "" || t.implementation != bootstream {
		return nil, func() {}
	}
	address, prefix := harness.FreeAddress(t), filepath.Join(t.bench.profileDir, name)
	harness.Must(t, os.MkdirAll(t.bench.profileDir, 0o750))
	stale, _ := filepath.Glob(prefix + "-cpu-*.pprof")
	for _, path := range stale {
		harness.Must(t, os.Remove(path))
	}

	var stopping atomic.Bool
	taken := make(chan int)
	go func() {
		var n int
		for !stopping.Load() {
			if download(address, "profile?seconds=2", fmt.Sprintf("%s-cpu-%03d.pprof", prefix, n)) == nil {
				n++
			} else {
				time.Sleep(20 * time.Millisecond) // It does not listen yet.
			}
		}
		taken <- n
	}()
	return []string{"--profiler-address=" + address}, func() {
		stopping.Store(true)
		n := <-taken
		harness.Must(t, download(address, "heap", prefix+"-heap.pprof"))
		t.Logf("  %d profiles: go tool pprof %s-cpu-*.pprof", n, prefix)
	}
}

func download(address, profile, path string) error {
	req, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+address+"/debug/pprof/"+profile, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New("the profiler answers " + resp.Status)
	}
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
