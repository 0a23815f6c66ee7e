package child

import "syscall"

const maxrssUnit = 1024

// SIGQUIT ends a Go program, and makes PostgreSQL end its own children too.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }
