package rig

import "syscall"

// childAttributes keeps Ctrl-C from the child, so that the parent decides how it ends, and has
// the kernel kill the child if the parent dies without doing so.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
