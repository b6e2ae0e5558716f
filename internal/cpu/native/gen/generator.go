// Package gen is what all generated steps share: the cache of kernels, scratch memory, tasks,
// loop kernels, the GEMM microkernel and packed constants.
package gen

import (
	"os"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// The cache of kernels counts whole pages, since each kernel has its own.
const mostCodeBytes = 16 << 20

var kernels = lru.New[*run.Code](mostCodeBytes)

// Generator prepares one step. It keeps the first error, so that its users need not check each call.
type Generator struct {
	Machine    *machine.Description
	VM         *vm.Machine
	key        []byte
	Err        error
	FrameBytes int      // the most that any of the step's kernels needs
	regions    int      // the bytes of scratch memory set aside so far
	listing    *listing // nil unless kernels are only listed
}

// New returns the generator for one step.
func New(description *machine.Description, instructions *vm.Machine) *Generator {
	return &Generator{Machine: description, VM: instructions, key: make([]byte, 0, 256)}
}

// Fork returns the generator for a step that runs before g's, with scratch memory of its own.
func (g *Generator) Fork() *Generator {
	return &Generator{Machine: g.Machine, VM: g.VM, listing: g.listing}
}

// Code returns the kernel for a description, generating it if the cache has none.
func (g *Generator) Code(d kernel.Description) *run.Code {
	g.key = d.AppendKey(append(append(g.key[:0], g.VM.Name...), byte(g.VM.DotProducts)))
	if g.OnlyLists() {
		g.list(d)
		return new(run.Code)
	}
	code, ok := kernels.Get(g.key)
	if !ok {
		var err error
		code, err = g.load(d)
		if err != nil {
			g.Fail(err)
			return nil
		}
	}
	g.FrameBytes = max(g.FrameBytes, code.FrameBytes)
	return code
}

// load generates a kernel into executable memory, and adds it to the cache.
func (g *Generator) load(d kernel.Description) (*run.Code, error) {
	b, err := g.write(d)
	if err != nil {
		return nil, err
	}
	machineCode, frameBytes := b.Finish()
	code, err := run.Load(machineCode, frameBytes)
	if err != nil {
		return nil, err
	}
	pageBytes := tiling.RoundUp(len(machineCode), os.Getpagesize())
	g.Fail(memory.Charge(code, pageBytes))
	kernels.Add(g.key, code, pageBytes)
	return code, nil
}

// write returns as an error the fault that a machine raises for an operation that it lacks.
func (g *Generator) write(d kernel.Description) (_ *vm.Builder, err error) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case *fault.Fault:
			err = raised
		default:
			panic(raised)
		}
	}()
	return d.Write(g.VM), nil
}

// Fail keeps err, unless it is nil or there already is one.
func (g *Generator) Fail(err error) {
	if g.Err == nil {
		g.Err = err
	}
}

// Region is a part of each worker's scratch memory.
type Region struct{ Start, Bytes int }

// Reserve sets a region aside.
func (g *Generator) Reserve(bytes int) Region {
	r := Region{g.regions, bytes}
	g.regions += memory.Align(bytes)
	return r
}

// Workspace is one worker's view of a step.
type Workspace struct {
	*run.Worker
	scratch []byte
	Args    []uint64 // a kernel's frame, which starts with its arguments
}

func (w *Workspace) BytesOf(r Region) []byte { return w.scratch[r.Start:][:r.Bytes] }

func (w *Workspace) AddressOf(r Region) uint64 {
	return uint64(memory.Address(w.scratch)) + uint64(r.Start)
}

// Step returns the step that calls body for each task, given the cycles that they all take.
// Every kernel must have been generated, and every region reserved.
func (g *Generator) Step(tasks, cycles int, body func(w Workspace, task int)) run.Step {
	regions, size := g.regions, g.regions+g.FrameBytes
	chunks := min(g.Machine.Tasks(cycles, g.Machine.LeastCyclesPerTask(cycles)), tasks)
	runChunk := func(worker *run.Worker, chunk int) {
		scratch := worker.Scratch(size)
		w := Workspace{worker, scratch, memory.As[uint64](scratch[regions:])}
		task, end := chunk, chunk+1
		if chunks < tasks {
			task, end = run.FirstChunk(chunk, chunks, tasks), run.FirstChunk(chunk+1, chunks, tasks)
		}
		for ; task < end; task++ {
			body(w, task)
		}
	}
	if cycles < machine.LeastSharedCycles {
		return func(f *run.Frame) error { return f.Serial(chunks, runChunk) }
	}
	return func(f *run.Frame) error { return f.Parallel(chunks, runChunk) }
}

// After returns the step that runs first, unless that is nil, and then second.
func After(first, second run.Step) run.Step {
	if first == nil {
		return second
	}
	return func(f *run.Frame) error {
		if err := first(f); err != nil {
			return err
		}
		return second(f)
	}
}

// CallWith calls a kernel on its first arguments.
func CallWith(code *run.Code, frame []uint64, arguments ...uint64) {
	copy(frame, arguments)
	code.Call(frame)
}
