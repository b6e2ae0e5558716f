package tenon

import (
	"cmp"
	"context"
	"io"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/compile/traced"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

func init() {
	traced.Record = recordForExport
	traced.WriteValues = writeValues
	traced.PublicError = publicError
}

// exportable is any *Func.
type exportable interface{ core() compiled }

// recordWith traces the function for a tree, with other tensors in it.
func (f *function) recordWith(
	ctx context.Context, in treeRef, replace func(leaves []Tensor),
) (out treeRef, params, outputs []*ir.Node, err error) {
	args := &arguments{tree: in}
	if err := f.takeApart(ctx, args); err != nil {
		return nil, nil, nil, err
	}
	replace(args.leaves)
	recorded, params, outputs, err := f.record(args, false)
	if err != nil {
		return nil, nil, nil, err
	}
	return recorded.out, params, outputs, nil
}

func recordForExport(
	ctx context.Context, f, in any, table *symbolic.Table, sizes [][]symbolic.Size,
) (*traced.Function, error) {
	out, params, outputs, err := f.(exportable).core().(*function).recordWith(ctx, in, func(leaves []Tensor) {
		for i, t := range leaves {
			s := *t.shape
			for position, size := range sizes[i] {
				s.setSize(position, size)
			}
			leaves[i] = newTensor(ir.NewExportedParam(t.node.DType, table, sizes[i], i), s)
		}
	})
	if err != nil {
		return nil, err
	}
	results, paths, err := tensorTrees.FlattenPaths(out)
	function := &traced.Function{Inputs: params, Outputs: outputs, OutputPaths: paths}
	for i, t := range results {
		ir.Settle(outputs[i])
		names := make([]string, t.shape.Rank())
		for position, d := range t.shape.dims() {
			names[position], _ = d.name.name()
		}
		function.OutputAxes = append(function.OutputAxes, names)
	}
	return function, err
}

// writtenAtOnce is how much of a weight in a file comes into memory, and how often the context is checked.
const writtenAtOnce = 4 << 20

func writeValues(ctx context.Context, w io.Writer, n *ir.Node) error {
	buffer, _, err := n.Cell().Acquire()
	if err != nil {
		return err
	}
	if buffer == nil || buffer.Remote != nil {
		if buffer != nil {
			buffer.Release()
		}
		// Evaluating a copy leaves n as it is.
		own := Tensor{ir.Alias(n), new(NewShape(DType(n.DType), n.Dims...))}
		if n.Place().Remote() {
			own = own.movedTo(device.Host)
		}
		defer own.node.Cell().End(&fault.Source{})
		buffers, err := engine.Values(ctx, []*ir.Node{own.node}, engine.Options{})
		if err != nil {
			return err
		}
		buffer = buffers[0]
	}
	defer buffer.Release()
	return copyOut(ctx, w, buffer, n)
}

func copyOut(ctx context.Context, w io.Writer, buffer *memory.Buffer, n *ir.Node) (err error) {
	part := make([]byte, min(n.Bytes(), writtenAtOnce))
	for offset := 0; offset < n.Bytes() && err == nil; offset += len(part) {
		part = part[:min(len(part), n.Bytes()-offset)]
		if buffer.InFile() {
			err = buffer.Read(part, offset)
		} else {
			copy(part, buffer.Bytes[offset:])
		}
		swapToLittleEndian(part, n.DType.Part().Size())
		if err = cmp.Or(err, ctx.Err()); err == nil {
			_, err = w.Write(part)
		}
	}
	return err
}
