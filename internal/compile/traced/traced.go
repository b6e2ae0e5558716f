// Package traced shows a compiled function's graph to package onnx, without a public API for graphs.
// Package tenon sets the variables.
package traced

import (
	"context"
	"io"

	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Function is a trace. Its inputs and outputs are in the order of their trees' leaves.
type Function struct {
	Inputs, Outputs []*ir.Node
	OutputPaths     []string
	OutputAxes      [][]string // the name of each axis, or ""
}

var (
	// Record traces f, a *tenon.Func, for the tree that in points to. Each leaf takes its sizes from sizes.
	Record func(ctx context.Context, f, in any, table *symbolic.Table, sizes [][]symbolic.Size) (*Function, error)

	// WriteValues writes the elements of a node that depends on no input, in little-endian order.
	// It leaves nothing in memory that was not there.
	WriteValues func(ctx context.Context, w io.Writer, n *ir.Node) error

	// PublicError turns a fault into a *tenon.Error, and blames op if the fault has no source.
	PublicError func(op string, err error) error
)
