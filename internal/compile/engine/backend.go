package engine

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/cpu/portable"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Backend turns the steps of a plan into work for the CPU.
type Backend interface {
	Name() string
	// Machine is all that selection and planning know of it.
	Machine() *machine.Description
	// Prepare takes a step that has an Algorithm, or on portable any call.
	Prepare(step *plan.Step, known *native.Constants) (run.Step, error)
}

// portableBackend generates no code, and runs every step that its description allows.
type portableBackend struct{}

func (portableBackend) Name() string                  { return machine.Portable.Name }
func (portableBackend) Machine() *machine.Description { return machine.Portable }

func (portableBackend) Prepare(step *plan.Step, _ *native.Constants) (run.Step, error) {
	return portable.Prepare(step.Call)
}

// Portable is the back end that runs anywhere.
var Portable Backend = portableBackend{}

// runnerOf returns the back end that takes a step of a plan for b.
func runnerOf(b Backend, step *plan.Step) Backend {
	if step.OnPortable() {
		return Portable
	}
	return b
}

// Names lists the back ends, the fastest first.
var Names = []string{"avx512", "avx2", "neon", "portable"}

const backendVariable = "TENON_BACKEND"

// Open returns the named back end, or why it cannot run here.
func Open(name string) (Backend, error) {
	if !slices.Contains(Names, name) {
		return nil, fault.New(fault.ErrBackend, "%q is not one of %s", name, strings.Join(Names, ", "))
	}
	if name == Portable.Name() {
		return Portable, nil
	}
	backend, err := native.Open(name)
	if err != nil {
		return nil, err
	}
	return backend, nil
}

// Choice is a back end, and why it is the one in use.
type Choice struct {
	Backend
	Reason string
}

// Choose opens the back end with a name, or with none the fastest that can run.
func Choose(forced string) (Choice, error) {
	if forced != "" {
		backend, err := Open(forced)
		if err != nil {
			return Choice{}, fault.New(fault.ErrBackend, "%s=%s: %v", backendVariable, forced, err)
		}
		return Choice{backend, "set by " + backendVariable}, nil
	}
	if len(native.Candidates()) == 0 {
		return Choice{Portable, "no code generator for this architecture"}, nil
	}
	reason := "the fastest there is"
	for _, name := range native.Candidates() {
		backend, err := Open(name)
		if err == nil {
			return Choice{backend, reason}, nil
		}
		reason = err.Error()
	}
	return Choice{Portable, reason}, nil
}

var (
	chosen   = sync.OnceValues(func() (Choice, error) { return Choose(os.Getenv(backendVariable)) })
	override atomic.Pointer[Choice]
)

// Current returns the back end in use.
func Current() (Choice, error) {
	if choice := override.Load(); choice != nil {
		return *choice, nil
	}
	return chosen()
}

// Use is for tests: it makes backend the one in use until restore is called.
func Use(backend Backend) (restore func()) {
	previous := override.Swap(&Choice{Backend: backend})
	return func() { override.Store(previous) }
}

// AppendSettings appends to a cache's key what a program depends on beyond its graph.
func AppendSettings(key []byte) []byte {
	if choice := override.Load(); choice != nil {
		return append(key, choice.Name()...)
	}
	return key // the one that was chosen never changes
}
