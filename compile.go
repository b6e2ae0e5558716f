package tenon

import (
	"context"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/tree"
)

// Func is a compiled function. Make one with [Compile].
type Func[In, Out any] struct {
	_ tree.Opaque // a model may hold its own compiled functions

	function compiled
	calls    sync.Pool // of *typedCall[In, Out]
}

// typedCall is a call with room for the trees that it points to.
type typedCall[In, Out any] struct {
	work call
	in   In
	out  Out
}

// Compile traces f and runs the trace as generated code, keeping as many traces as
// [CacheLimit] allows. In and Out are trees (see [Leaves]). Values in In that are not tensors are
// static: a new one means a new trace, so pass a number that changes as a tensor.
//
// Once the size of an axis has differed between calls, one trace serves all its sizes from 2 on, and each call does
// the work of its own. Reading such a size with [Tensor.Size] or [Tensor.Shape] fixes it, so that each value is traced
// again; [Tensor.SymbolicSize] does not. [Func.Explain] lists what a trace has fixed, and where.
//
// Tensors that f captures are constants, packed once and shared by all shapes. f must
// be pure, since it may be traced again at any time. Reading the values of a tensor
// that depends on f's input is an [ErrTraced].
func Compile[In, Out any](f func(In) Out, opts ...Option) *Func[In, Out] {
	return &Func[In, Out]{function: newFunction(untyped(f), opts)}
}

// Call runs the function. It is safe from many goroutines, stops when ctx does, and
// returns evaluated tensors that never change. While another function is being
// traced or differentiated, Call becomes part of that trace: it keeps its [Precision],
// and the outer function's other options apply.
func (f *Func[In, Out]) Call(ctx context.Context, in In) (out Out, err error) {
	if f == nil {
		f = new(Func[In, Out])
	}
	c, _ := f.calls.Get().(*typedCall[In, Out])
	if c == nil {
		c = new(typedCall[In, Out])
	}
	c.in = in
	err = f.core().call(ctx, &c.work, &c.in, &c.out)
	out = c.out
	c.in, c.out = *new(In), *new(Out)
	f.calls.Put(c)
	return out, err
}

func (f *Func[In, Out]) core() compiled {
	if f == nil || f.function == nil {
		return notCompiled
	}
	return f.function
}
