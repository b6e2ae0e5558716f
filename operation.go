package tenon

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/base/tree"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Operation is a Go function over slices that takes part in a graph. Make one with [NewOperation].
type Operation struct {
	_ tree.Opaque

	name    string
	routine *ir.Routine
}

// Array is an argument or a result of an [Operation].
type Array struct {
	Sizes []int
	Data  any // the elements in row-major order, as a slice of their Go type: []float32 for F32
}

// Invocation is one run of an [Operation]. Its slices are the function's own, to change or to keep.
type Invocation struct {
	Context context.Context // of the call or the evaluation
	Args    []Array
	Results []Array // zeros, to be filled in or replaced by other slices of the same types and lengths

	parallel func(count int, body func(i int)) error
}

// Parallel calls body for each number from 0 up to count, on the threads that the call may use. It stops early if
// the context ends or body panics, and the function must then return its error. Calls must not nest or overlap.
func (c *Invocation) Parallel(count int, body func(i int)) error {
	return c.parallel(count, func(i int) {
		defer reportPanic()
		body(i)
	})
}

// NewOperation returns an operation that works lazily, in [Compile], in loops and under [Vmap], on the CPU.
// Make it once, since each Operation gets plans of its own. [CustomGradient] gives it a gradient.
//
// run must be pure and safe to call from many goroutines, since it may run once for equal calls, again for a later
// evaluation, or never if no result is needed. Its error or panic becomes an [*Error] that has name and the line
// of [Operation.Apply], and that wraps the cause.
func NewOperation(name string, run func(*Invocation) error) *Operation {
	op := &Operation{name: name}
	if run != nil {
		op.routine = ir.NewRoutine(func(call ir.Invocation) error { return invoke(run, call) })
	}
	return op
}

// Apply records the operation on args, and returns a tensor for each of the shapes that it is declared to give.
// Every element type must be one that Go has. Sizes that come from [Tensor.SymbolicShape] go on varying.
func (op *Operation) Apply(args []Tensor, result Shape, more ...Shape) []Tensor {
	if op == nil {
		op = &Operation{}
	}
	shapes := append([]Shape{result}, more...)
	return recordAllSymbolic(cmp.Or(op.name, "Apply"), len(shapes), func() []Tensor {
		requireFunction(op.routine != nil)
		if len(args) == 0 {
			fault.Raise(ErrValue, "an operation needs at least one argument")
		}
		return op.record(args, shapes)
	}, args...)
}

func (op *Operation) record(args []Tensor, shapes []Shape) []Tensor {
	// A device runs no Go, so lazy work goes to the host and back.
	place, nodes := device.Anywhere, nodesOf(args)
	for i, arg := range args {
		requireGoType(*arg.shape)
		if arg.node.Place().Remote() && !arg.node.Traced() {
			place, nodes[i] = arg.node.Place(), arg.movedTo(device.Host).node
		}
	}
	types := make([]ir.SizedType, len(shapes))
	for i, s := range shapes {
		s.usable()
		requireGoType(s)
		types[i] = ir.SizedType{DType: s.dtype.checked(), Sizes: s.symbolicSizes()}
	}
	results := make([]Tensor, len(shapes))
	for i, node := range ir.NewCallback(op.routine, types, nodes...) {
		results[i] = newTensor(node, shapes[i].marked(nil))
		if place.Remote() {
			results[i] = results[i].movedTo(place)
		}
	}
	return results
}

func requireGoType(s Shape) {
	if sliceForms[s.dtype.checked()] == nil {
		fault.Raise(ErrDType, "Go has no type for the elements of %v; use Cast", s)
	}
}

// invoke runs the user's function, and turns whatever goes wrong into a fault.
func invoke(run func(*Invocation) error, call ir.Invocation) error {
	defer reportPanic()
	c := Invocation{
		Context: call.Context, parallel: call.Parallel, Args: arraysOf(call.Args), Results: arraysOf(call.Results),
	}
	if err := run(&c); err != nil {
		if ended := call.Context.Err(); ended != nil {
			return ended
		}
		return &fault.Fault{Kind: err, Message: err.Error(), Final: true}
	}
	if len(c.Results) != len(call.Results) {
		return fault.New(ErrShape, "it gave %d results, not the %d that it declared", len(c.Results), len(call.Results))
	}
	for i, result := range call.Results {
		bytes, ok := sliceForms[result.DType].bytes(c.Results[i].Data)
		if !ok {
			return fault.New(ErrDType, "result %d is a %T, but was declared as %v", i, c.Results[i].Data, result.Type)
		}
		if len(bytes) != len(result.Bytes) {
			count := len(bytes) / result.DType.Size()
			return fault.New(ErrShape, "result %d has %d elements, but was declared as %v", i, count, result.Type)
		}
		call.Results[i].Bytes = bytes
	}
	return nil
}

// reportPanic passes a panic on as a fault, which the frame of a step returns.
func reportPanic() {
	recovered := recover()
	if recovered == nil {
		return
	}
	cause, ok := recovered.(error)
	if !ok {
		cause = ErrValue
	}
	panic(&fault.Fault{Kind: cause, Message: fmt.Sprint("panic: ", recovered), Final: true})
}

func arraysOf(arrays []ir.Array) []Array {
	typed := make([]Array, len(arrays))
	for i, a := range arrays {
		typed[i] = Array{Sizes: lists.Clone(a.Dims), Data: sliceForms[a.DType].slice(a.Bytes)}
	}
	return typed
}

// sliceForm goes between bytes and a slice of one Go type.
type sliceForm interface {
	slice(bytes []byte) any
	bytes(slice any) ([]byte, bool)
}

type sliceOf[T Element] struct{}

func (sliceOf[T]) slice(bytes []byte) any { return memory.As[T](bytes) }

func (sliceOf[T]) bytes(slice any) ([]byte, bool) {
	elements, ok := slice.([]T)
	return memory.BytesOf(elements), ok
}

var sliceForms = map[dtype.DType]sliceForm{
	dtype.Bool: sliceOf[bool]{},
	dtype.I8:   sliceOf[int8]{},
	dtype.I16:  sliceOf[int16]{},
	dtype.I32:  sliceOf[int32]{},
	dtype.I64:  sliceOf[int64]{},
	dtype.U8:   sliceOf[uint8]{},
	dtype.U16:  sliceOf[uint16]{},
	dtype.U32:  sliceOf[uint32]{},
	dtype.U64:  sliceOf[uint64]{},
	dtype.F32:  sliceOf[float32]{},
	dtype.F64:  sliceOf[float64]{},
	dtype.C64:  sliceOf[complex64]{},
	dtype.C128: sliceOf[complex128]{},
}
