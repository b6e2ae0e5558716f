package engine

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/cpu/portable"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Backend is a way to run plans on the CPU.
type Backend struct {
	Name   string
	Reason string          // why it is the one in use
	native *native.Backend // nil for portable
}

// Names lists the back ends, the fastest first.
var Names = []string{"avx512", "avx2", "neon", "portable"}

const backendVariable = "TENON_BACKEND"

// Open returns the named back end, or why it cannot run here.
func Open(name string) (*Backend, error) {
	if !slices.Contains(Names, name) {
		return nil, fault.New(fault.ErrBackend, "%q is not one of %s", name, strings.Join(Names, ", "))
	}
	if name == "portable" {
		return &Backend{Name: name}, nil
	}
	generator, err := native.Open(name)
	if err != nil {
		return nil, err
	}
	return &Backend{Name: name, native: generator}, nil
}

func choose(forced string) (*Backend, error) {
	if forced != "" {
		backend, err := Open(forced)
		if err != nil {
			return nil, fault.New(fault.ErrBackend, "%s=%s: %v", backendVariable, forced, err)
		}
		backend.Reason = "set by " + backendVariable
		return backend, nil
	}
	reason := "the fastest there is"
	for _, name := range native.Candidates() {
		backend, err := Open(name)
		if err == nil {
			backend.Reason = reason
			return backend, nil
		}
		reason = err.Error()
	}
	if len(native.Candidates()) == 0 {
		reason = "no code generator for this architecture"
	}
	return &Backend{Name: "portable", Reason: reason}, nil
}

var (
	chosen   = sync.OnceValues(func() (*Backend, error) { return choose(os.Getenv(backendVariable)) })
	override atomic.Pointer[Backend]
)

// Current returns the back end in use.
func Current() (*Backend, error) {
	if backend := override.Load(); backend != nil {
		return backend, nil
	}
	return chosen()
}

// Use is for tests: it makes backend the one in use until restore is called.
func Use(backend *Backend) (restore func()) {
	previous := override.Swap(backend)
	return func() { override.Store(previous) }
}

// AppendSettings appends to a cache's key what a program depends on beyond its graph.
func AppendSettings(key []byte) []byte {
	if backend, err := Current(); err == nil {
		key = append(key, backend.Name...)
	}
	return key
}

// Native returns the code generator, or nil for the portable back end.
func (b *Backend) Native() *native.Backend { return b.native }

func (b *Backend) fuses(n *ir.Node) bool { return b.native != nil && b.native.Fuses(n) }

func (b *Backend) hasKernel(n *ir.Node) bool {
	return b.fuses(n) || portable.HasKernel(n.Op) || b.native != nil && b.native.Keeps(n)
}
