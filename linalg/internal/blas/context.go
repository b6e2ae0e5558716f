// Package blas has the products, copies and vector operations that factorisations are built of. They work in place
// on strided slices, as generated code for the back end in use, or else in plain Go. The order of each sum depends
// only on the shapes, so results have the same bits at any number of threads.
//
// Generated code is given addresses, so no operand may lie on a goroutine's stack: take temporaries from [Alloc].
// A failure or a cancellation is a panic, which the step's frame returns as an error.
package blas

import (
	"sync"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Context is one thread's part in a run: its scratch memory, and the right to share work if it is the first.
type Context struct {
	Machine *vm.Machine // nil if no code is generated

	frame     *run.Frame
	arguments []uint64 // the frame of kernels
	blocks    [][]byte // of scratch memory
	top       Mark

	worker *run.Worker // nil for the first context
	mu     sync.Mutex
	tasks  []*Context // one for each worker that has run a task
}

// Open returns the context for a step. It must be closed.
func Open(f *run.Frame) *Context {
	backend, err := engine.Current()
	if err != nil {
		panic(err)
	}
	return &Context{Machine: backend.Machine().Instructions, frame: f}
}

// Close gives back all scratch memory.
func (c *Context) Close() {
	for _, task := range c.tasks {
		task.Close()
	}
	for _, block := range c.blocks {
		memory.RecycleScratch(block)
	}
}

// Poll ends the step if its context has ended. Long loops call it, as Parallel does.
func (c *Context) Poll() { c.frame.Poll() }

// Threads returns how many tasks may run at once. Only the division of independent work may depend on it.
func (c *Context) Threads() int {
	if c.worker != nil {
		return 1
	}
	return c.frame.Threads()
}

// Shares reports whether work of so many cycles is worth several threads, and can have them.
func (c *Context) Shares(cycles int) bool {
	return cycles >= machine.LeastSharedCycles && c.Threads() > 1
}

// Parallel calls body for each task, on several threads if all of them take enough cycles. A body must
// use the context that it is given, in which further calls are serial. What it allocates ends with it.
func (c *Context) Parallel(tasks, cycles int, body func(c *Context, task int)) {
	if tasks == 1 || !c.Shares(cycles) {
		mark := c.Mark()
		for task := range tasks {
			c.Poll()
			body(c, task)
			c.Release(mark)
		}
		return
	}
	err := c.frame.Parallel(tasks, func(w *run.Worker, task int) {
		own := c.contextOf(w)
		own.Release(Mark{})
		body(own, task)
	})
	c.Poll()
	if err != nil {
		panic(err)
	}
}

func (c *Context) contextOf(w *run.Worker) *Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, task := range c.tasks {
		if task.worker == w {
			return task
		}
	}
	c.tasks = append(c.tasks, &Context{Machine: c.Machine, frame: c.frame, worker: w})
	return c.tasks[len(c.tasks)-1]
}

// Each calls body for each entry of a batch, which takes about so many cycles. Threads
// take whole entries, unless those are few and long, and so better shared themselves.
func (c *Context) Each(count, cycles int, body func(c *Context, entry int)) {
	const longEntry, evenEnough = 2_000_000, 4
	perTask := max(machine.LeastSharedCycles/max(cycles, 1), 1)
	total := min(cycles, longEntry) * min(count, machine.LeastSharedCycles)
	if threads := c.Threads(); cycles >= longEntry && count%threads != 0 && count < evenEnough*threads {
		total = 0
	}
	c.Parallel((count+perTask-1)/perTask, total, func(c *Context, task int) {
		mark := c.Mark()
		for entry := task * perTask; entry < min((task+1)*perTask, count); entry++ {
			body(c, entry)
			c.Release(mark)
		}
	})
}

// Mark is a height of the stack of scratch memory.
type Mark struct{ block, used int }

// Mark returns the present height, as in defer c.Release(c.Mark()).
func (c *Context) Mark() Mark { return c.top }

// Release frees what was allocated since a mark.
func (c *Context) Release(m Mark) { c.top = m }

// Alloc returns aligned scratch memory of unspecified contents, which counts against the memory limit.
func Alloc[T any](c *Context, count int) []T {
	return memory.As[T](c.allocate(count * sizeOf[T]()))
}

func (c *Context) allocate(size int) []byte {
	const leastBlock = 64 << 10
	for ; ; c.top = (Mark{block: c.top.block + 1}) {
		if c.top.block == len(c.blocks) {
			block, err := memory.Scratch(max(memory.Align(size), leastBlock))
			if err != nil {
				panic(err)
			}
			c.blocks = append(c.blocks, block)
		}
		if free := c.blocks[c.top.block][c.top.used:]; len(free) >= memory.Align(size) {
			c.top.used += memory.Align(size)
			return free[:size:size]
		}
	}
}
