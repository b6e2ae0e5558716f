package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Matmul is a batched matrix product. Its epilogue has the axes [batch..., rows..., columns], and A and
// B have those and then the depth. A stands still along the columns, and B along the rows.
//
// A convolution with no padding is one too, as an implicit GEMM. Its rows are pixels and lie along
// several axes, and so may A's depth: in segments, within each of which its last stride holds.
type Matmul struct {
	ProductParts
	RowAxes   int
	Convolves bool
	overlaps  bool // B is picked from matrices that are not worth packing all together

	// NeededDepth, unless it is 0, is exactly how much of the depth a run sums. The rest is padding.
	NeededDepth Extent
	depthLength ir.Length
}

// ColumnAxis returns the number of the epilogue's last axis.
func (m *Matmul) ColumnAxis() int { return len(m.Epilogue.Dims) - 1 }

// ColumnCount returns the size of that axis.
func (m *Matmul) ColumnCount() int { return m.Epilogue.Dims[m.ColumnAxis()] }

// BatchDims returns the sizes of the batch axes.
func (m *Matmul) BatchDims() []int { return m.Epilogue.Dims[:m.ColumnAxis()-m.RowAxes] }

// RowDims returns the sizes of the rows' axes.
func (m *Matmul) RowDims() []int { return m.Epilogue.Dims[m.ColumnAxis()-m.RowAxes : m.ColumnAxis()] }

// Segments returns the axes of A's depth before its last.
func (m *Matmul) Segments() (dims, strides []int) {
	first, last := len(m.Epilogue.Dims), len(m.A.Dims)-1
	return m.A.Dims[first:last], m.A.Strides[first:last]
}

// SegmentDepth returns the size of A's last axis.
func (m *Matmul) SegmentDepth() int { return m.A.Dims[len(m.A.Dims)-1] }

// EvenRows reports whether an access has one stride from each row to the next, along all the rows' axes.
func (m *Matmul) EvenRows(a *Access) bool {
	if m.RowAxes == 1 {
		return true
	}
	first := m.ColumnAxis() - m.RowAxes
	if needed := m.Epilogue.Needed; needed != nil && slices.Max(needed[first+1:m.ColumnAxis()]) != 0 {
		return false // a run leaves gaps
	}
	strides := a.Strides[first:m.ColumnAxis()]
	return len(Coalesce(m.RowDims(), &strides)) == 1
}

// TransposesA reports whether neighbours along A's depth lie apart.
func (m *Matmul) TransposesA() bool {
	stride := m.A.LastStride()
	return max(stride, -stride) > m.A.Packing.WordElements()
}

// PackedBatches returns the batch axes as a packed B has them: of size 1 where B repeats. The strides count matrices.
func (m *Matmul) PackedBatches() (dims, strides []int) {
	dims = m.B.Dims[:len(m.BatchDims())]
	strides = ir.Strides(dims)
	for axis := range dims {
		if dims[axis] == 1 {
			strides[axis] = 0
		}
	}
	return dims, strides
}

// PackedType returns the type of the elements of a B that is packed whole.
func (m *Matmul) PackedType() dtype.DType {
	if m.B.Packing.Word != 0 {
		return m.DType
	}
	return m.B.DType
}

// PackedBytes returns the size of all of B, unquantised, in panels of a width.
func (m *Matmul) PackedBytes(panel int) int {
	batches := ir.Product(m.B.Dims[:len(m.BatchDims())])
	return tiling.Estimate(batches, tiling.RoundUp(m.ColumnCount(), panel), m.Depth, m.PackedType().Size())
}

// Weights implements Product. Of weights that indices pick, it is the whole Table that is packed beforehand.
func (m *Matmul) Weights() *Operand {
	if len(m.B.Indirect) > 0 && (m.overlaps || m.Convolves) {
		return nil
	}
	return &m.B
}

func (m *Matmul) kind() string {
	if m.Convolves {
		return "conv"
	}
	return "matmul"
}

func (m *Matmul) work([]Buffer) (ofA, ofB, executed float64) {
	dims, depth := m.Epilogue.Dims, float64(m.Depth)
	return m.A.distinct(dims) * depth, m.B.distinct(dims) * depth, 1
}
