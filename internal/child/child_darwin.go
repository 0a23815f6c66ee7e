package child

import "syscall"

const maxrssUnit = 1

// macOS has no such signal: a parent that is killed leaves its children running.
func dieWithParent(*syscall.SysProcAttr) {}
