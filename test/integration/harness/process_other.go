//go:build !linux

package harness

import "syscall"

// dieWithParent is possible on Linux alone.
func dieWithParent() *syscall.SysProcAttr { return nil }
