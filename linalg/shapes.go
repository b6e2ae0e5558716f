package linalg

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

// refusal is an error of one of package tenon's kinds.
type refusal struct {
	kind    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

func refuse(op string, kind error, format string, args ...any) error {
	return tenon.Failed(op, refusal{kind, fmt.Sprintf(format, args...)}).Err()
}

// checkFloats returns why op cannot take x, for tenon.Failed.
func checkFloats(op string, x tenon.Tensor) error {
	switch {
	case x == tenon.Tensor{}:
		return refuse(op, tenon.ErrValue, "an operand is the zero Tensor")
	case x.Err() != nil:
		return x.Err()
	case x.DType() != tenon.F32 && x.DType() != tenon.F64:
		return refuse(op, tenon.ErrDType, "needs f32 or f64, not %v; use Cast", x.Shape())
	}
	return nil
}

// checkMatrices is checkFloats for a batch of matrices.
func checkMatrices(op string, a tenon.Tensor) error {
	if err := checkFloats(op, a); err != nil {
		return err
	}
	if a.Rank() < 2 {
		return refuse(op, tenon.ErrShape, "needs a matrix in the last two axes, not %v", a.Shape())
	}
	return nil
}

// checkSquare is checkMatrices for square ones.
func checkSquare(op string, a tenon.Tensor) error {
	if err := checkMatrices(op, a); err != nil {
		return err
	}
	if a.Size(-2) != a.Size(-1) {
		return refuse(op, tenon.ErrShape, "the last two axes of %v are not a square matrix", a.Shape())
	}
	return nil
}

// batchOf returns the shape of a's batch, followed by other axes.
func batchOf(a tenon.Tensor, then ...tenon.Dim) tenon.Shape {
	return a.SymbolicShape().Remove(-2, -1).Insert(-1, then...)
}

// dimOf returns one axis of x, with its name and its size, which it fixes.
func dimOf(x tenon.Tensor, axis tenon.Axis) tenon.Dim {
	return x.SymbolicShape().Name(axis).Of(x.Size(axis))
}

// unnamed returns x with no names, so that formulas line its axes up by position.
func unnamed(x tenon.Tensor) tenon.Tensor {
	names := make([]tenon.Axis, x.Rank())
	for i := range names {
		names[i] = tenon.Unnamed
	}
	return x.Named(names...)
}

func transposed(x tenon.Tensor) tenon.Tensor { return x.SwapAxes(-2, -1) }

// alignSystem returns a and b with the same batch axes and no names, and the shape of an x with a x = b.
// The batches broadcast. A b of rank 1 is one vector, and becomes a column.
func alignSystem(op string, a, b tenon.Tensor) (matrices, sides tenon.Tensor, solution tenon.Shape, err error) {
	if err = checkMatrices(op, a); err == nil {
		err = checkFloats(op, b)
	}
	rows := tenon.Axis(max(b.Rank()-2, 0))
	switch {
	case err != nil:
	case a.DType() != b.DType():
		err = refuse(op, tenon.ErrDType, "the types of %v and %v differ; use Cast", a.Shape(), b.Shape())
	case b.Rank() == 0 || b.Size(rows) != a.Size(-2):
		err = refuse(op, tenon.ErrShape, "cannot solve %v for %v, whose rows differ", a.Shape(), b.Shape())
	}
	if err != nil {
		return matrices, sides, solution, err
	}
	own := []tenon.Dim{b.SymbolicShape().Name(rows).Of(a.Size(-1))}
	if b.Rank() == 1 {
		b = b.Unsqueeze(-1)
	} else {
		own = append(own, dimOf(b, -1))
	}
	batch := tenon.Full(batchOf(a), 0).Add(tenon.Full(batchOf(b), 0)).SymbolicShape()
	if batch.Err() != nil {
		err = refuse(op, tenon.ErrShape, "the batches of %v and %v do not broadcast", a.Shape(), b.Shape())
		return matrices, sides, solution, err
	}
	byName := batchOf(a).FullyNamed() && batchOf(b).FullyNamed()
	return stretched(a, batch, byName), stretched(b, batch, byName), batch.Insert(-1, own...), nil
}

// stretched broadcasts the batch of x, and drops its names.
func stretched(x tenon.Tensor, batch tenon.Shape, byName bool) tenon.Tensor {
	if byName {
		var order []tenon.Axis
		for _, name := range batch.Names() {
			if _, ok := batchOf(x).Lookup(name); !ok {
				x = x.Unsqueeze(0).Rename(0, name)
			}
			order = append(order, name)
		}
		x = x.Permute(append(order, -2, -1)...)
	}
	whole := batch.Insert(-1, tenon.Unnamed.Of(x.Size(-2)), tenon.Unnamed.Of(x.Size(-1)))
	return unnamed(x).BroadcastTo(unnamed(tenon.Full(whole, 0)).SymbolicShape())
}
