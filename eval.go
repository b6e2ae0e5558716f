package tenon

import (
	"context"
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/bounded"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Eval computes every tensor in trees together, sharing work. Each then holds its
// values and no longer the operations behind them. A quantised one holds its blocks.
func Eval(ctx context.Context, trees ...any) error {
	if ctx == nil {
		return newError("Eval", errNilContext)
	}
	nodes, err := appendNodesIn(make([]*ir.Node, 0, 4), "Eval", trees)
	if err != nil {
		return err
	}
	if err := evalChecked(ctx, engine.Options{}, nodes...); err != nil {
		return publicError("Eval", err)
	}
	return publicError("Eval", engine.Eval(ctx, nodes, engine.Options{}))
}

// Release gives the memory of every tensor in trees back for reuse now, rather than
// at the next collection. It is never required. Afterwards those tensors, and any
// unevaluated one that depends on them, give [ErrDonated]. Memory that something
// else still uses stays as it is.
func Release(trees ...any) {
	line := fault.Caller()
	ending := releases.Get(uintptr(line), func() ir.Ending {
		return ir.NewEnding(&fault.Source{Op: "Release", Line: line})
	})
	release := func(t Tensor) {
		if t.node != nil && !t.node.Traced() {
			t.node.Cell().EndWith(*ending)
		}
	}
	for _, root := range trees {
		if t, ok := root.(Tensor); ok {
			release(t)
			continue
		}
		if byName, ok := root.(map[string]Tensor); ok { // as a model's outputs are; the walk would sort them
			for _, t := range byName {
				release(t)
			}
			continue
		}
		// Tensors that the walk cannot reach are left to the collector.
		leaves, _ := tensorTrees.Flatten(root)
		for _, t := range leaves {
			release(t)
		}
	}
}

// releases spares each call of Release an allocation.
var releases lru.Memo[ir.Ending]

// read evaluates t and lends use its bytes as type dt, which must hold t's values exactly.
func (t Tensor) read(op string, dt DType, use func(data []byte)) error {
	return t.readUnder(context.Background(), op, dt, use)
}

// readUnder is read with a context.
func (t Tensor) readUnder(ctx context.Context, op string, dt DType, use func(data []byte)) error {
	if err := attempt(op, func() { usable(t); requireReadable(t, dt) }); err != nil {
		return err
	}
	t.node = bounded.Fixed(t.node)
	if op != "String" { // which must be able to show a NaN
		if err := evalChecked(ctx, engine.Options{}, storedNode(t.node)); err != nil {
			return publicError(op, err)
		}
	}
	if t.node.Place().Remote() {
		t = t.movedTo(device.Host).stamped(here(op))
		defer storedNode(t.node).Cell().End(&fault.Source{})
	}
	values, err := valuesAs(ctx, t.node, dtype.DType(dt))
	if err != nil {
		return publicError(op, err)
	}
	defer values.Release()
	if err := memory.CheckUncounted(len(values.Bytes)); err != nil { // for the caller's copy
		return publicError(op, err)
	}
	use(values.Bytes)
	return nil
}

// valuesAs evaluates n, and returns its values as type dt, with a hold for the caller.
func valuesAs(ctx context.Context, n *ir.Node, dt dtype.DType) (*memory.Buffer, error) {
	stored, steps := ir.QuantizedView(n)
	switch {
	case stored != nil:
		n = ir.Replay(stored, steps, n.Source) // decode a copy, so that the tensor stays small
	case dt == n.DType:
		return engine.Value(ctx, n)
	default:
		stored = n
	}
	copied := ir.NewCast(n, dt)
	buffers, err := engine.Values(ctx, []*ir.Node{stored, copied}, engine.Options{})
	if err != nil {
		return nil, err
	}
	buffers[0].Release()
	copied.Cell().End(&fault.Source{})
	return buffers[1], nil
}

func requireReadable(t Tensor, dt DType) {
	if dt != t.DType() && !t.node.DType.WidensTo(dtype.DType(dt)) {
		fault.Raise(ErrDType, "cannot read %v as %v; use Cast", *t.shape, dt)
	}
}

// readInto is read into the slice that allocate returns, which it asks for only after evaluating.
func readInto[T Element](ctx context.Context, op string, t Tensor, allocate func() []T) (dst []T, err error) {
	var overflow error
	err = t.readUnder(ctx, op, dtypeOf[T](), func(data []byte) {
		dst = allocate()
		ints, ok := any(dst).([]int)
		if !ok || strconv.IntSize == 64 {
			copy(memory.BytesOf(dst), data)
			return
		}
		for i, v := range memory.As[int64](data) {
			ints[i] = int(v)
			if int64(ints[i]) != v {
				overflow = newError(op, fault.New(ErrDType, "%d does not fit in an int", v))
			}
		}
	})
	if err == nil {
		err = overflow
	}
	return dst, err
}

// Data evaluates t and returns a row-major copy of its values. T may be wider than
// t's type if it is of the same sort: BF16 reads as float32, and U8 as int.
func Data[T Element](t Tensor) ([]T, error) {
	return readInto(context.Background(), "Data", t, func() []T { return make([]T, t.node.Count()) })
}

// DataContext is [Data], but stops evaluating when ctx ends, as [Eval] does.
func DataContext[T Element](ctx context.Context, t Tensor) ([]T, error) {
	if ctx == nil {
		return nil, newError("DataContext", errNilContext)
	}
	return readInto(ctx, "DataContext", t, func() []T { return make([]T, t.node.Count()) })
}

// DataInto is [Data] into a slice of exactly t's number of elements.
func DataInto[T Element](dst []T, t Tensor) error {
	if t.node != nil && len(dst) != t.node.Count() {
		mismatch := fault.New(ErrShape, "%v has %d elements, but the slice has %d", *t.shape, t.node.Count(), len(dst))
		return newError("DataInto", mismatch)
	}
	_, err := readInto(context.Background(), "DataInto", t, func() []T { return dst })
	return err
}

// Item evaluates a tensor of one element and returns it.
func Item[T Element](t Tensor) (T, error) {
	var item [1]T
	if t.node != nil && t.node.Count() != 1 {
		return item[0], newError("Item", fault.New(ErrShape, "%v has %d elements, not 1", *t.shape, t.node.Count()))
	}
	if dtypeOf[T]() == F64 && t.DType() == F32 { // as a loss is often read; Go's cast is quicker than a plan's
		err := t.read("Item", F32, func(data []byte) {
			memory.As[float64](memory.BytesOf(item[:]))[0] = float64(memory.As[float32](data)[0])
		})
		return item[0], err
	}
	_, err := readInto(context.Background(), "Item", t, func() []T { return item[:] })
	return item[0], err
}

// Bytes evaluates t and returns a copy of its values as [FromBytes] takes them.
func Bytes(t Tensor) (data []byte, err error) {
	err = t.read("Bytes", t.DType(), func(stored []byte) {
		data = lists.Clone(stored)
		swapToLittleEndian(data, t.node.DType.Part().Size())
		if t.node.DType.Bits() == 4 && t.node.Count()%2 == 1 {
			data[len(data)-1] &= 0x0f
		}
	})
	return data, err
}
