// Package dump prints what the compiler makes, at the stages that TENON_DUMP names.
package dump

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

const variable = "TENON_DUMP"

// all stands for every stage.
const all = "all"

type request struct {
	stages []string
	mu     sync.Mutex
	to     io.Writer
}

var current atomic.Pointer[request] // nil if nothing is dumped

func init() {
	if stages := os.Getenv(variable); stages != "" {
		To(os.Stderr, stages)
	}
}

// To sends the stages in a list with commas to w, until restore is called.
func To(w io.Writer, stages string) (restore func()) {
	previous := current.Swap(&request{stages: strings.Split(stages, ","), to: w})
	return func() { current.Store(previous) }
}

// Enabled reports whether any stage is dumped.
func Enabled() bool { return current.Load() != nil }

// Check refuses a request for a stage that is not among stages.
func Check(stages []string) error {
	r := current.Load()
	if r == nil {
		return nil
	}
	for _, stage := range r.stages {
		if stage != all && !slices.Contains(stages, stage) {
			return fault.New(fault.ErrBackend, "%s: %q is not %s or one of %s",
				variable, stage, all, strings.Join(stages, ", "))
		}
	}
	return nil
}

func (r *request) wants(stage string) bool {
	return r != nil && (slices.Contains(r.stages, stage) || slices.Contains(r.stages, all))
}

// Wanted reports whether Stage would print.
func Wanted(stage string) bool { return current.Load().wants(stage) }

// Stage prints what a stage has made under its name, if that is wanted.
func Stage(stage string, made any) {
	r := current.Load()
	if !r.wants(stage) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.to, "== %s\n%v", stage, made)
}
