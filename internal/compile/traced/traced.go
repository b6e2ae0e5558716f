// Package traced shows graphs to packages onnx and linalg, without a public API for them.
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

	// Apply records an operation on args, a []tenon.Tensor. It returns the nodes that build
	// gives as another such slice, with the shapes in results, a []tenon.Shape.
	Apply func(op string, args, results any, build func(args []*ir.Node, results []ir.SizedType) []*ir.Node) any

	// Formula calls f, a func([]tenon.Tensor) []tenon.Tensor that uses no stored data, on tensors with no names.
	// It returns the results as new nodes with no source. Nil stands for an absent tensor, in and out.
	Formula func(f any, args []*ir.Node) []*ir.Node

	// PublicError turns a fault into a *tenon.Error, and blames op if the fault has no source.
	PublicError func(op string, err error) error
)
