// Package gctest lets tests wait for the garbage collector.
package gctest

import (
	"runtime"
	"time"
)

// Until runs the collector until done, and reports whether that came about. Cleanups
// run some time after a collection, so one is not enough.
func Until(done func() bool) bool {
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(time.Millisecond) {
		runtime.GC()
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
