package main

import "syscall"

// dieWithParent also gives the program its own process group, so that Ctrl-C
// does not start a slow, graceful shutdown.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
