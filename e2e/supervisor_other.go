//go:build !linux

package main

import "syscall"

// dieWithParent asks for nothing, as the parent-death signal is Linux's.
func dieWithParent() *syscall.SysProcAttr { return nil }
