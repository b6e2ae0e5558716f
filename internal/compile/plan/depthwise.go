package plan

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// DepthwiseConv takes a block of pixels and a panel of channels at a time. It stages their inputs together, with
// the padding, so that one kernel serves every pixel and finds them all in the cache.
type DepthwiseConv struct {
	*Conv
	Rows, Pixels, Panels tiling.Axis // of the result, by task
	Tile                 int         // the pixels whose sums are in registers together
	Cycles               int
}

func (d *DepthwiseConv) describe() (kernel, division string) {
	kernel = fmt.Sprintf("depthwise conv %dx%d f32", d.Tile, d.Panels.Size)
	if d.In > 1 {
		kernel += fmt.Sprintf(", in groups of %d", d.In)
	}
	if d.Source != nil {
		kernel += fmt.Sprintf(", after a gemm of depth %d, B %v", d.Source.Depth, d.Source.B.Packing.When)
	}
	return kernel, "rows " + ranges(d.Rows) + ", pixels " + ranges(d.Pixels) + ", channels " + ranges(d.Panels)
}

// Reach returns how many inputs, with their padding, so many neighbouring outputs meet.
func (a *SpatialAxis) Reach(outputs int) int {
	return (outputs-1)*a.Stride + ir.Dilated(a.Taps, a.Dilation)
}

// IsDepthwise reports whether a DepthwiseConv suits the convolution. It takes small groups too, if they keep their
// size and either fill whole vectors or share one evenly.
func (c *Conv) IsDepthwise(lanes int) bool {
	const (
		fewestChannels = 8
		widestGroup    = 32
		widestReach    = 64 // a block would be mostly its border
		longestStride  = 4  // or pixels that no tap meets
	)
	hasEvenChannels := c.In == 1 || c.A.Strides[3] == c.In*c.A.Strides[4]
	return c.DType == dtype.F32 && c.In == c.Out && c.In <= widestGroup && (lanes%c.In == 0 || c.In%lanes == 0) &&
		c.Groups > 1 && c.Groups*c.In >= fewestChannels && hasEvenChannels &&
		max(c.Down.Reach(1), c.Along.Reach(1)) <= widestReach && max(c.Down.Stride, c.Along.Stride) <= longestStride &&
		len(c.Epilogue.Dims) == 4 && c.Epilogue.suitsTiles()
}

// suitsTiles reports whether the loop can run on a kernel's sums where they are: in lanes of 32 bits, with no indices.
func (l *Loop) suitsTiles() bool {
	for _, e := range l.Exprs {
		operand := e.DType
		if len(e.Args) > 0 {
			operand = l.Exprs[e.Args[len(e.Args)-1]].DType
		}
		if e.Op != ir.Dot && vecmath.LaneBytes(e.Op, operand, e.DType) > 4 {
			return false
		}
	}
	return !slices.ContainsFunc(l.accesses(), (*Access).Gathers)
}

// fuseExpansions makes a product the Source of the depthwise convolution that follows it, if it widens the channels
// and nothing else reads it. The widest arrays of a mobile network are then never stored.
func (p *Plan) fuseExpansions() {
	var users []int // by buffer
	for i := len(p.Steps) - 2; i >= 0; i-- {
		source, step := &p.Steps[i], &p.Steps[i+1]
		m, isMatmul := source.Product.(*Matmul)
		c, isConv := step.Product.(*Conv)
		if !isMatmul || !isConv || c.In > 1 || !c.IsDepthwise(1) || !m.expands() {
			continue
		}
		if users == nil {
			users = p.countUses()
		}
		isOverwritten := func(b int) bool { return slices.Contains(step.written(), b) }
		between := &p.Buffers[c.A.Buffer]
		if between.Role != Temp || users[c.A.Buffer] != 2 || slices.ContainsFunc(source.read(), isOverwritten) {
			continue
		}
		c.Source = m.overPixelsOf(&c.A)
		if c.Source == nil {
			continue
		}
		between.Bytes, step.Fused = 0, append(source.Fused, step.Fused...)
		p.Steps = slices.Delete(p.Steps, i, i+1)
		if p.FirstOverwrite > i {
			p.FirstOverwrite--
		}
	}
}

// countUses returns how many accesses each buffer has.
func (p *Plan) countUses() []int {
	uses := make([]int, len(p.Buffers))
	for i := range p.Steps {
		for _, a := range p.Steps[i].accesses() {
			if a.Buffer != NoBuffer {
				uses[a.Buffer]++
			}
		}
	}
	return uses
}

// expands reports whether m is a plain, shallow product of F32 that has many more columns than depth.
func (m *Matmul) expands() bool {
	const mostDepth = 256 // a longer sum would be less accurate in one chain
	isIndirect := func(a *Access) bool { return len(a.Indirect) > 0 }
	return m.DType == dtype.F32 && m.A.DType == dtype.F32 && m.B.DType == dtype.F32 && m.Convolves &&
		(m.Precision == 0 || m.Precision == dtype.F32) && m.Depth <= min(mostDepth, m.ColumnCount()/2) &&
		ir.Product(m.B.Dims[:m.ColumnAxis()]) == 1 && len(m.Epilogue.Stores) == 1 &&
		m.SegmentDepth() == m.Depth && m.A.LastStride() == 1 &&
		!slices.ContainsFunc(append(m.Epilogue.accesses(), &m.A.Access, &m.B.Access), isIndirect)
}

// overPixelsOf returns m with a Conv's images, rows and pixels as its rows, or nil unless x is exactly m's result.
func (m *Matmul) overPixelsOf(x *Operand) *Matmul {
	const pixelAxes = 3
	result, channels := &m.Epilogue.Accesses[m.Epilogue.Stores[0].Access], m.ColumnCount()
	rowDims := m.Epilogue.Dims[:m.ColumnAxis()]
	rowStrides := ir.Strides(rowDims)
	if x.Buffer != result.Buffer || x.DType != dtype.F32 || x.Offset != 0 || result.Offset != 0 || len(x.Indirect) > 0 ||
		x.Dims[pixelAxes] != channels || x.Strides[pixelAxes] != 1 || !m.isRowMajor(result) {
		return nil
	}
	// Each axis of pixels must lie within one axis of the rows, and together they must fill those.
	var within, steps [pixelAxes]int
	room := lists.Clone(rowDims)
	for axis, size := range x.Dims[:pixelAxes] {
		if size == 1 {
			continue
		}
		rows := x.Strides[axis] / channels
		within[axis] = slices.IndexFunc(rowStrides, func(stride int) bool { return stride <= rows })
		if within[axis] < 0 || x.Strides[axis]%(rowStrides[within[axis]]*channels) != 0 {
			return nil
		}
		steps[axis] = rows / rowStrides[within[axis]]
		room[within[axis]] -= steps[axis] * (size - 1)
	}
	if slices.Min(room) != 1 || slices.Max(room) != 1 {
		return nil
	}

	fused, epilogue := *m, *m.Epilogue
	epilogue.Accesses, epilogue.Dims, epilogue.Needed = lists.Clone(epilogue.Accesses), x.Dims[:pixelAxes+1], nil
	fused.Epilogue, fused.RowAxes = &epilogue, pixelAxes
	fused.A.Dims = lists.Concat(x.Dims[:pixelAxes], []int{1, m.Depth})
	fused.B.Dims = []int{1, 1, 1, channels, m.Depth}
	for _, a := range append(epilogue.accesses(), &fused.A.Access, &fused.B.Access) {
		strides := make([]int, pixelAxes)
		for axis := range strides {
			strides[axis] = a.Strides[within[axis]] * steps[axis]
		}
		a.Strides = append(strides, a.Strides[len(rowDims):]...)
	}
	return &fused
}

func (m *Matmul) isRowMajor(a *Access) bool {
	for axis, stride := range ir.Strides(m.Epilogue.Dims) {
		if m.Epilogue.Dims[axis] > 1 && a.Strides[axis] != stride {
			return false
		}
	}
	return true
}
