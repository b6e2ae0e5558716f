// Package native runs the steps of a plan as generated code. It opens an instruction set, and hands each
// step to the package for its algorithm. Those call the kernels that package kernel writes.
package native

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Backend generates code for one instruction set.
type Backend struct {
	machine     *vm.Machine
	description atomic.Pointer[machine.Description]
}

// Each architecture has a file that lists its own as instructionSets, the fastest first, so a program links no others.
type instructionSet struct {
	machine *vm.Machine
	plain   *vm.Machine // without the optional instructions
	needs   string
	present bool
}

// Candidates names the back ends for this architecture, the fastest first.
func Candidates() (names []string) {
	for _, set := range instructionSets {
		names = append(names, set.machine.Name)
	}
	return names
}

var probeExecutableMemory = sync.OnceValue(func() error {
	_, err := run.Load([]byte{0}, 0)
	return err
})

// Open returns the named back end, or why it cannot run here.
func Open(name string) (*Backend, error) {
	for _, set := range instructionSets {
		if set.machine.Name != name {
			continue
		}
		if !set.present {
			return nil, fmt.Errorf("the processor lacks %s", set.needs)
		}
		if err := probeExecutableMemory(); err != nil {
			return nil, err
		}
		b := &Backend{machine: set.machine}
		b.description.Store(Describe(set.machine))
		return b, nil
	}
	return nil, fmt.Errorf("there is no %s code generator for %s", name, runtime.GOARCH)
}

// Name returns the name that Open took.
func (b *Backend) Name() string { return b.machine.Name }
