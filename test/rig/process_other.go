//go:build !linux

package rig

import "syscall"

// childAttributes leaves the child in the parent's process group, where Ctrl-C reaches both.
func childAttributes() *syscall.SysProcAttr { return nil }
