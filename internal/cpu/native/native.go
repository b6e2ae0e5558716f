// Package native runs the steps of a plan as generated code. It divides the work
// into blocks for the caches and the workers; package kernel writes the code for a block.
package native

import (
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/amd64"
	"github.com/tenon-ml/tenon/internal/codegen/arm64"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Backend generates code for one instruction set.
type Backend struct{ machine *vm.Machine }

type instructionSet struct {
	machine      *vm.Machine
	architecture string
	needs        string
	present      bool
}

// instructionSets lists the fastest first.
var instructionSets = []instructionSet{
	{amd64.ExtendedAVX512(cpu.X86.HasAVX512VNNI, cpu.X86.HasAVX512BF16), "amd64", "AVX-512", cpu.X86.HasAVX512F && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ},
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
		return &Backend{set.machine}, nil
	}
	return nil, fmt.Errorf("there is no %s code generator for %s", name, runtime.GOARCH)
}

// Fuses implements plan.Fuses.
func (*Backend) Fuses(n *ir.Node) bool {
	switch {
	case n.Op.Class() == ir.Elementwise:
		return !n.MayFail() && vecmath.Has(n.Op, n.Arg(len(n.Args())-1).DType, n.DType)
	case n.Op == ir.Reduce:
		combine, _ := n.Reduction()
		return vecmath.Has(combine, n.DType, n.DType)
	case n.Op == ir.Dot || n.Op == ir.Conv:
		return n.DType == dtype.F32 || n.DType == dtype.F64 || n.DType == dtype.I32 && n.Op == ir.Dot
	}
	return (n.Op.Class() != ir.Other || n.Op == ir.Concat || n.Op == ir.Copy || n.Op == ir.Scatter || n.Op == ir.Result) && vecmath.Holds(n.DType)
}

// MultipliesBytes reports whether one instruction multiplies whole bytes.
func (b *Backend) MultipliesBytes() bool { return b.machine.MultipliesQuads() }

// Runs reports whether Prepare takes a step.
func (*Backend) Runs(s *plan.Step) bool {
	return s.Call == nil || hasTemplate(s.Call)
}

// Constants tells Prepare which buffers never change.
type Constants struct {
	Buffers []*memory.Buffer // by the plan's numbering; nil for one that varies
	Packs   *Packs
	Frame   *run.Frame // for the work of packing

	// Compute gives the value of a buffer that has only a name, for the caller to release.
	Compute func(buffer int) (*memory.Buffer, error)
}

// Prepare generates the code for a step, and packs its constant weights.
func (b *Backend) Prepare(s *plan.Step, known *Constants) (step run.Step, err error) {
	g := &generator{machine: b.machine, key: make([]byte, 0, 256)}
	switch {
	case s.Loop != nil:
		step = g.loopStep(s.Loop)
	case s.Matmul != nil && s.Matmul.Sliding != nil:
		step = g.slidingStep(s.Matmul, known)
	case s.Matmul != nil && s.Matmul.B.Blocks != 0 && s.Matmul.Precision != dtype.F32:
		step = g.blockMatmulStep(s.Matmul, known)
	case s.Matmul != nil:
		step = g.matmulStep(s.Matmul, known)
	default:
		step = templates[s.Call.Def.Op].step(g, s.Call)
	}
	return step, g.err
}
