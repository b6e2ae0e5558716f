package ir

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// NewExportedParam is NewSizedParam for a table from [symbolic.NewExportTable]. The Param has that table
// even if its sizes are constant, so that operations can tell that their graph is to run elsewhere.
func NewExportedParam(dt dtype.DType, table *symbolic.Table, sizes []symbolic.Size, index int) *Node {
	n := NewSizedParam(dt, sizes, index)
	n.Varying = &Varying{Table: table, Sizes: append([]symbolic.Size{}, sizes...)}
	return n
}
