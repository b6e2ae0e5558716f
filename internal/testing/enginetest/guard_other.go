//go:build !unix

package enginetest

import "testing"

// GuardPages only runs test on this system.
func GuardPages(_ testing.TB, _ bool, test func()) { test() }
