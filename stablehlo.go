package tenon

import (
	"context"
	"io"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/engine"
)

// WriteStableHLO writes the function, for arguments shaped like in, as a StableHLO module in MLIR's
// text form. Its function main takes the tensors of in and returns those of the result, both in
// the order of [Leaves]. Captured tensors become constants, and each operation's location is the
// line that recorded it. The module clamps an index that is out of range.
func (f *Func[In, Out]) WriteStableHLO(ctx context.Context, w io.Writer, in In) error {
	return f.core().writeStableHLO(ctx, w, &in)
}

func (f *function) writeStableHLO(ctx context.Context, w io.Writer, in treeRef) error {
	args := &arguments{tree: in}
	err := f.takeApart(ctx, args)
	if err == nil && w == nil {
		err = fault.New(ErrValue, "the writer is nil")
	}
	if err != nil {
		return publicError("WriteStableHLO", err)
	}
	_, params, outputs, err := f.record(args, false)
	if err == nil {
		err = engine.Export(ctx, w, params, outputs, f.options)
	}
	return publicError("WriteStableHLO", err)
}
