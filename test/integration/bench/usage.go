package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	// idleWindow is longer than the second that upstream leaves between two passes over a config.
	idleWindow = 1500 * time.Millisecond
	// idleShare of one core is about what idle API servers use, twice over.
	idleShare = 0.2
)

func (t *trial) proc(pid int) procfs.Proc {
	proc, err := procfs.NewProc(pid)
	harness.Must(t, err)
	return proc
}

// cpu returns the milliseconds of CPU that the processes have used.
func (t *trial) cpu(pids []int) float64 {
	var total float64
	for _, pid := range pids {
		stat, err := t.proc(pid).Stat()
		harness.Must(t, err)
		total += stat.CPUTime() * 1000
	}
	return total
}

// peakMemory returns the most MiB that a process has had resident.
func (t *trial) peakMemory(p *harness.Process) float64 {
	status, err := t.proc(p.PID()).NewStatus()
	harness.Must(t, err)
	return float64(status.VmHWM) / (1 << 20)
}

func (t *trial) providerPIDs() []int {
	var pids []int
	for _, p := range t.providers {
		pids = append(pids, p.PID())
	}
	return pids
}

func (t *trial) serverPIDs() []int {
	return append(t.Management.PIDs(t), t.Workload.PIDs(t)...)
}

// settle waits until the servers and the contender have finished what they were doing.
func (t *trial) settle() {
	pids := append(t.serverPIDs(), t.providerPIDs()...)
	for deadline := time.Now().Add(stall); time.Now().Before(deadline); {
		t.checkAlive()
		before := t.cpu(pids)
		time.Sleep(idleWindow)
		if t.cpu(pids)-before < idleShare*milliseconds(idleWindow) {
			return
		}
	}
	t.Logf("  %s: still busy after %v; going on", t.implementation, stall)
}

func (t *trial) checkAlive() {
	for _, p := range t.providers {
		if !p.Running() {
			t.Fatalf("%v", cmp.Or(p.Wait(), errors.New("a provider has exited")))
		}
	}
}
