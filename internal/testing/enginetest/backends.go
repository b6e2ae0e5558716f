// Package enginetest runs tests on each back end, and against guard pages.
package enginetest

import (
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
)

// Backends returns the back ends that can run here. TENON_TEST_BACKENDS, a list
// with commas, names the ones to test instead; one that cannot run then fails the test.
func Backends(t testing.TB) []engine.Backend {
	t.Helper()
	names, required := engine.Names, os.Getenv("TENON_TEST_BACKENDS")
	if required != "" {
		names = strings.Split(required, ",")
	}
	var backends []engine.Backend
	for _, name := range slices.Backward(names) {
		backend, err := engine.Open(name)
		if err == nil {
			backends = append(backends, backend)
		} else if required != "" {
			t.Fatal(err)
		}
	}
	return backends
}

// EachBackend runs test as a subtest on each of Backends. The choice holds for
// the whole process, so such tests cannot be parallel.
func EachBackend(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	for _, backend := range Backends(t) {
		t.Run(backend.Name(), func(t *testing.T) {
			defer engine.Use(backend)()
			test(t)
		})
	}
}

// A test that imports this package has the result of every pass verified.
func init() { rewrite.Verify.Store(true) }

// Such tests compile thousands of graphs on a small heap, so by default a fifth of their time would go to collecting.
func init() { debug.SetGCPercent(400) }
