package harness

import (
	"fmt"
	"os"
	"strings"
)

// ReadPeakMemory returns the process's peak resident memory, in MiB.
func (p *Process) ReadPeakMemory() int {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	Must(p.t, err)
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(value, &kibibytes)
	Must(p.t, err)
	return kibibytes >> 10
}
