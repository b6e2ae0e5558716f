package gen

import (
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// leastStreamedBytes is the size from which a result would not stay in a core's own cache in any case.
const leastStreamedBytes = 256 << 10

// orStreaming returns the step that tasks makes of a kernel, with non-temporal stores in any run that finds its result
// cold. An ordinary store first reads its line from memory, which takes twice as long as the rest of a simple loop.
func (g *Generator) orStreaming(k *Loop, tasks func(g *Generator, k *Loop) run.Step) run.Step {
	cached, result := tasks(g, k), g.streamable(k)
	if result == nil {
		return cached
	}
	later := g.Fork()
	streaming := sync.OnceValue(func() run.Step { // most such loops never need it
		description := *k.Loop
		description.Streamed = result
		step := tasks(later, &Loop{Loop: &description, code: later.Code(&description), step: k.step})
		if later.Err != nil {
			return cached
		}
		return step
	})
	return func(f *run.Frame) error {
		if slices.Contains(f.Cold, result.Buffer) && Locate(f.Buffers, result, 0)%vm.CacheLine == 0 {
			return streaming()(f)
		}
		return cached(f)
	}
}

// streamable returns the access of a loop's first result, if that is large, stays aligned from task to task,
// and is not read by the loop.
func (g *Generator) streamable(k *Loop) *plan.Access {
	result := &k.Accesses[k.Stores[0].Access]
	if !k.CanStream(g.VM, result) {
		return nil
	}
	bytes := result.DType.Size()
	for axis, size := range k.Dims {
		if axis < k.First && result.Strides[axis]*result.DType.Size()%vm.CacheLine != 0 {
			return nil
		}
		if result.Moves(axis) {
			bytes *= size
		}
	}
	for i := range k.Accesses {
		if a := &k.Accesses[i]; a != result && a.Buffer == result.Buffer {
			return nil
		}
	}
	if bytes < leastStreamedBytes {
		return nil
	}
	return result
}
