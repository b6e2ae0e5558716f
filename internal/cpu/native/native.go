// Package native runs the steps of a plan as generated code. It opens an instruction set, and hands each
// step to the package for its algorithm. Those call the kernels that package kernel writes.
package native

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon/internal/codegen/amd64"
	"github.com/tenon-ml/tenon/internal/codegen/arm64"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Backend generates code for one instruction set.
type Backend struct {
	machine     *vm.Machine
	description atomic.Pointer[machine.Description]
}

type instructionSet struct {
	machine      *vm.Machine
	architecture string
	needs        string
	present      bool
}

// instructionSets lists the fastest first.
var instructionSets = []instructionSet{
	{
		amd64.ExtendedAVX512(cpu.X86.HasAVX512VNNI, cpu.X86.HasAVX512BF16), "amd64", "AVX-512",
		cpu.X86.HasAVX512F && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ,
	},
	{amd64.AVX2, "amd64", "AVX2 with FMA", cpu.X86.HasAVX2 && cpu.X86.HasFMA},
	{arm64.NEON(arm64.Present()), "arm64", "NEON", cpu.ARM64.HasASIMD},
}

// Candidates names the back ends for this architecture, the fastest first.
func Candidates() (names []string) {
	for _, set := range instructionSets {
		if set.architecture == runtime.GOARCH {
			names = append(names, set.machine.Name)
		}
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
		if set.machine.Name != name || set.architecture != runtime.GOARCH {
			continue
		}
		if !set.present {
			return nil, fmt.Errorf("the processor lacks %s", set.needs)
		}
		if err := probeExecutableMemory(); err != nil {
			return nil, err
		}
		b := &Backend{machine: set.machine}
		b.description.Store(describe(set.machine))
		return b, nil
	}
	return nil, fmt.Errorf("there is no %s code generator for %s", name, runtime.GOARCH)
}

// Name returns the name that Open took.
func (b *Backend) Name() string { return b.machine.Name }
