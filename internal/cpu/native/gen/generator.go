package native

import (
	"os"
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// The cache of kernels counts whole pages, since each kernel has its own.
const mostCodeBytes = 16 << 20

var kernels = lru.New[*run.Code](mostCodeBytes)

// generator prepares one step. It keeps the first error, so that its users need not check each call.
type generator struct {
	machine    *vm.Machine
	key        []byte
	err        error
	frameBytes int // the most that any of the step's kernels needs
	regions    int // the bytes of scratch memory set aside so far
}

// code returns the kernel for a description, generating it if the cache has none.
func (g *generator) code(d kernel.Description) *run.Code {
	g.key = d.AppendKey(append(append(g.key[:0], g.machine.Name...), g.machine.Extensions()))
	code, ok := kernels.Get(g.key)
	if !ok {
		machineCode, frameBytes, err := g.write(d)
		if err == nil {
			code, err = run.Load(machineCode, frameBytes)
		}
		if err != nil {
			g.fail(err)
			return nil
		}
		pageBytes := roundUp(len(machineCode), os.Getpagesize())
		g.fail(memory.Charge(code, pageBytes))
		kernels.Add(g.key, code, pageBytes)
	}
	g.frameBytes = max(g.frameBytes, code.FrameBytes)
	return code
}

// write returns as an error the fault that a machine raises for an operation that it lacks.
func (g *generator) write(d kernel.Description) (machineCode []byte, frameBytes int, err error) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case *fault.Fault:
			err = raised
		default:
			panic(raised)
		}
	}()
	machineCode, frameBytes = d.Write(g.machine).Finish()
	return machineCode, frameBytes, nil
}

func (g *generator) fail(err error) {
	if g.err == nil {
		g.err = err
	}
}

// region is a part of each worker's scratch memory.
type region struct{ start, bytes int }

func (g *generator) reserve(bytes int) region {
	r := region{g.regions, bytes}
	g.regions += memory.Align(bytes)
	return r
}

// workspace is one worker's view of a step.
type workspace struct {
	*run.Worker
	scratch []byte
	frame   []uint64
}

func (w *workspace) bytesOf(r region) []byte { return w.scratch[r.start:][:r.bytes] }

func (w *workspace) addressOf(r region) uint64 {
	return uint64(memory.Address(w.scratch)) + uint64(r.start)
}

// leastSharedWork is the cycles below which waking another thread costs more than it saves.
const leastSharedWork = 20_000

// step returns the step that calls body for each task, given the cycles that they all take.
// Every kernel must have been generated, and every region reserved.
func (g *generator) step(tasks, cycles int, body func(w workspace, task int)) run.Step {
	regions, size := g.regions, g.regions+g.frameBytes
	perChunk := max(min(leastSharedWork/2/max(cycles/tasks, 1), tasks), 1)
	chunks := ceilDiv(tasks, perChunk)
	runChunk := func(worker *run.Worker, chunk int) {
		scratch := worker.Scratch(size)
		w := workspace{worker, scratch, memory.As[uint64](scratch[regions:])}
		for task := chunk * perChunk; task < min((chunk+1)*perChunk, tasks); task++ {
			body(w, task)
		}
	}
	if cycles < leastSharedWork {
		return func(f *run.Frame) error { return f.Serial(chunks, runChunk) }
	}
	return func(f *run.Frame) error { return f.Parallel(chunks, runChunk) }
}

// cyclesPerTask returns a size of task that leaves every thread several, so that they end together.
func cyclesPerTask(cycles int) int {
	const longest = 100_000
	return min(max(cycles/(8*runtime.GOMAXPROCS(0)), leastSharedWork/2), longest)
}

// after returns the step that runs first, unless that is nil, and then second.
func after(first, second run.Step) run.Step {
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
