package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// pool is a reduction over windows that MaxPool or AveragePool can do.
type pool struct {
	input   *ir.Node
	windows []ir.WindowAttrs
	sliding
}

// mostPooledAxes is what runtimes take.
const mostPooledAxes = 3

// poolOf matches what [tenon.Tensor.MaxPool] and its kin record: windows whose own axes are moved to the end.
func poolOf(n *ir.Node) (p pool, ok bool) {
	combine, axes := n.Reduction()
	if n.DType != dtype.F32 || combine != ir.Max && combine != ir.Add || !n.Traced() ||
		len(axes) > mostPooledAxes || axes[0] != n.Rank() {
		return p, false
	}
	p.input = n.Arg(0)
	for range axes {
		window, rank := p.input, p.input.Rank()
		moved := rank - 1
		if window.Op == ir.Broadcast && window.Traced() && window.Arg(0).Rank() == rank {
			to := window.BroadcastTo()
			moved = slices.Index(to, rank-1)
			if !window.IsPermutation() || !slices.IsSorted(slices.Delete(slices.Clone(to), moved, moved+1)) {
				return p, false
			}
			window = window.Arg(0)
		}
		if window.Op != ir.Window || !window.Traced() {
			return p, false
		}
		w := window.Attrs.(ir.WindowAttrs)
		if w.Axis != moved-1 || w.Axis >= n.Rank() || p.slides(w.Axis) >= 0 {
			return p, false
		}
		p.windows, p.input = slices.Insert(p.windows, 0, w), window.Arg(0)
	}
	for _, w := range p.windows {
		p.add(w.Step, w.Dilation, 0, 0)
	}
	for identity := ir.Identity(combine, n.DType); p.takePadding(identity); {
	}
	// MaxPool in ONNX Runtime gives neither NaN nor -Inf, which positions and windows of padding depend on.
	keepsPadding := p.input.Source == n.Source && p.input.Op != ir.Cast
	return p, combine == ir.Add || !keepsPadding && n.Source != nil && n.Source.Op != "ArgMaxPool"
}

func (p *pool) slides(axis int) int {
	return slices.IndexFunc(p.windows, func(w ir.WindowAttrs) bool { return w.Axis == axis })
}

// takePadding moves into the attributes a constant that is joined to the input, and reports whether it found one.
func (p *pool) takePadding(identity dtype.Literal) bool {
	if p.input.Op != ir.Concat || !p.input.Traced() || p.slides(p.input.Axis()) < 0 {
		return false
	}
	axis, parts := p.input.Axis(), p.input.Args()
	width := func(part *ir.Node) int {
		args := part.Args()
		if part.Op != ir.Broadcast || len(args) == 0 || args[0].Op != ir.Const || args[0].Value != identity ||
			varies(sizesOf(part)[axis]) {
			return 0
		}
		return part.Dims[axis]
	}
	before, after := width(parts[0]), width(parts[len(parts)-1])
	parts = parts[min(before, 1):max(len(parts)-min(after, 1), 1)]
	i := p.slides(axis)
	before, after = before+p.before[i], after+p.after[i]
	if len(parts) != 1 {
		return false
	}
	// Runtimes want each window to hold some of the input.
	if max(before, after) >= p.windows[i].Size || p.windows[i].Dilation > 1 || parts[0].Count() == 0 {
		return false
	}
	p.input, p.before[i], p.after[i] = parts[0], before, after
	return true
}

func (b *builder) pool(combine ir.Op, p pool, x *value, sizes []size) *value {
	var spatial, kernel []int
	for _, w := range p.windows {
		spatial, kernel = append(spatial, w.Axis), append(kernel, w.Size)
	}
	others := ir.OtherAxes(x.rank(), spatial...)
	batch := min(len(others), 1)
	groups := slices.Concat([][]int{others[:batch], others[batch:]}, apart(spatial))
	input := b.grouped(x, groups...)
	result := slices.Concat(input.sizes[:2], ir.Pick(sizes, spatial))
	attributes := p.attributes(attribute{"kernel_shape", kernel})
	if combine == ir.Max {
		return b.ungrouped(b.emit("MaxPool", x.dt, result, list(input), attributes...), sizes, nil, groups...)
	}
	mean := b.emit("AveragePool", x.dt, result, list(input), append(attributes, attribute{"count_include_pad", 1})...)
	return b.ungrouped(b.apply("Mul", mean, b.number(x.dt, float64(ir.Product(kernel)))), sizes, nil, groups...)
}
