package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// ConvOptions are the choices of [Tensor.Conv]. The zero value is PyTorch's layout,
// with steps of 1 and no padding. A list of numbers or flags has one value for each
// spatial axis, or one for them all.
type ConvOptions struct {
	// Input lists the input's channel axis and then its spatial axes. Its other axes
	// are batch axes. By default these are its last axes, in order.
	Input []Axis
	// Kernel lists the kernel's output channel axis, its input channel axis and then
	// its spatial axes. By default that is their order.
	Kernel []Axis
	// Output lists the positions in the result of the channel axis and then of the spatial axes.
	// The batch axes fill the others, in order. By default the result has the input's layout.
	Output []Axis `checkpoint:"omitzero"`

	// Stride is the distance between the kernel's positions.
	Stride []int
	// Padding is the number of zeros at each end. A negative one removes elements.
	Padding []int
	// PaddingAfter, if given, replaces Padding at the far end.
	PaddingAfter []int
	// Same pads so that a size n becomes n/Stride, rounded up. An odd zero goes at the far end.
	Same bool
	// Dilation is the distance between the kernel's elements.
	Dilation []int
	// InputDilation sets the input's elements this far apart, with zeros between, before
	// padding. That is the stride of a transposed convolution.
	InputDilation []int
	// Reverse flips the kernel, which gives the convolution of mathematics.
	Reverse []bool

	// Groups cuts the input and output channels into so many groups, each convolved on
	// its own. The kernel has the input channels of one group.
	Groups int
	// BatchGroups cuts the first batch axis and the output channels into so many groups, each
	// convolved on its own. The result has the batch of one group. It excludes Groups.
	BatchGroups int
}

// Conv slides a kernel along one to three spatial axes of t, and sums the products over the
// window and the input channels. The result has t's axes, in t's order unless o has an Output.
// Its channel axis has the size of the kernel's output channels, and their name if they have one.
func (t Tensor) Conv(kernel Tensor, o ConvOptions) Tensor {
	return recordSymbolic("Conv", func() Tensor {
		requireSameDType(t, kernel)
		t.requireKind(dtype.Number)
		fixSizes([]Tensor{kernel})
		c := newConvLayout(t, kernel, o)
		sizes := ir.Pick(kernel.node.Dims, c.kernelAxes[2:])
		window := sliding{o.Stride, o.Dilation, o.InputDilation, o.Padding, o.PaddingAfter, o.Same}
		moves := window.along(t.shape, c.spatial, sizes)
		for i, axis := range c.spatial {
			requireWindowFits(t.shape, axis, sizes[i], moves[i])
		}
		weights := c.weights(perAxis("Reverse", o.Reverse, len(sizes), false))
		return c.laidOut(c.result(ir.NewCast(ir.NewConv(c.input(), weights, moves), t.node.DType)), o.Output)
	}, t, kernel)
}

// convLayout relates the caller's axes to those of ir.NewConv.
type convLayout struct {
	t, kernel           Tensor
	batch, spatial      []int
	channel             int
	kernelAxes          []int // out, in, spatial...
	groups, batchGroups int
}

func newConvLayout(t, kernel Tensor, o ConvOptions) convLayout {
	count := kernel.Rank() - 2
	switch {
	case count < 1 || count > 3:
		fault.Raise(ErrShape, "the kernel %v must have two channel axes and one to three spatial axes", *kernel.shape)
	case t.Rank() <= count:
		fault.Raise(ErrShape, "%v needs a channel axis and the %d spatial axes of the kernel %v",
			*t.shape, count, *kernel.shape)
	case len(o.Input) != 0 && len(o.Input) != count+1:
		fault.Raise(ErrShape, "Input must list a channel axis and the %d spatial axes of the kernel %v, not %v",
			count, *kernel.shape, o.Input)
	case o.Groups < 0 || o.BatchGroups < 0 || o.Groups > 1 && o.BatchGroups > 1:
		fault.Raise(ErrValue, "cannot have %d groups and %d batch groups", o.Groups, o.BatchGroups)
	}
	c := convLayout{
		t:           t,
		kernel:      kernel,
		kernelAxes:  ir.Span(0, count+2),
		groups:      max(o.Groups, 1),
		batchGroups: max(o.BatchGroups, 1),
	}
	inputAxes := ir.Span(t.Rank()-count-1, t.Rank())
	if len(o.Input) > 0 {
		inputAxes = t.shape.positions(nil, o.Input)
	}
	if len(o.Kernel) > 0 {
		c.kernelAxes = kernel.shape.permutation(nil, o.Kernel)
	}
	c.channel, c.spatial, c.batch = inputAxes[0], inputAxes[1:], ir.OtherAxes(t.Rank(), inputAxes...)
	ir.Fix(t.node, c.channel)
	if c.batchGroups > 1 {
		ir.Fix(t.node, c.batch...)
	}
	c.checkGroups()
	return c
}

func (c *convLayout) checkGroups() {
	requireGroups := func(t Tensor, axis, groups int) {
		if t.node.Dims[axis]%groups != 0 {
			fault.Raise(ErrShape, "cannot cut %v into %d groups", indexedAxis{t.shape, axis}, groups)
		}
	}
	requireGroups(c.t, c.channel, c.groups)
	requireGroups(c.kernel, c.kernelAxes[0], c.groups*c.batchGroups)
	if c.batchGroups > 1 {
		if len(c.batch) == 0 {
			fault.Raise(ErrShape, "%v has no batch axis to cut into groups", *c.t.shape)
		}
		requireGroups(c.t, c.batch[0], c.batchGroups)
	}
	switch in, channels := c.kernelAxes[1], c.t.node.Dims[c.channel]/c.groups; {
	case channels == c.kernel.node.Dims[in]:
	case c.groups == 1:
		sizeMismatch(c.t.shape, c.channel, c.kernel.shape, in)
	default:
		fault.Raise(ErrShape, "each of the %d groups of %v has %d channels, but %v has size %d",
			c.groups, *c.t.shape, channels, indexedAxis{c.kernel.shape, in}, c.kernel.node.Dims[in])
	}
}

// inputOrder is t's axes with the channels last.
func (c *convLayout) inputOrder() []int { return lists.Concat(c.batch, c.spatial, []int{c.channel}) }

func (c *convLayout) input() *ir.Node {
	dims, count := c.t.node.Dims, len(c.spatial)
	batch, spatial := ir.Product(ir.Pick(dims, c.batch))/c.batchGroups, ir.Pick(dims, c.spatial)
	x := ir.Permute(ir.Widen(c.t.node), c.inputOrder())
	if c.batchGroups == 1 {
		return ir.NewReshape(x, lists.Concat([]int{batch}, spatial, []int{c.groups, dims[c.channel] / c.groups}))
	}
	x = ir.NewReshape(x, lists.Concat([]int{c.batchGroups, batch}, spatial, []int{dims[c.channel]}))
	return ir.Permute(x, append(ir.Span(1, count+2), 0, count+2))
}

func (c *convLayout) weights(reverse []bool) *ir.Node {
	w, groups := ir.Permute(ir.Widen(c.kernel.node), c.kernelAxes), c.groups*c.batchGroups
	for i, flip := range reverse {
		if size := w.Dims[i+2]; flip {
			w = ir.SliceAt(w, i+2, size-1, size, -1)
		}
	}
	w = ir.NewReshape(w, lists.Concat([]int{groups, w.Dims[0] / groups}, w.Dims[1:]))
	return ir.Permute(w, lists.Concat([]int{0}, ir.Span(3, w.Rank()), []int{2, 1}))
}

// laidOut moves the channel and spatial axes of a result to the positions in output, if there are any.
func (c *convLayout) laidOut(y Tensor, output []Axis) Tensor {
	if len(output) == 0 {
		return y
	}
	if len(output) != len(c.spatial)+1 || slices.Max(output) >= Unnamed {
		fault.Raise(ErrShape, "Output must list the positions of the channel axis and the %d spatial axes, not %v",
			len(c.spatial), output)
	}
	to := y.shape.positions(nil, output)
	to = append(to, ir.OtherAxes(y.Rank(), to...)...)
	order := make([]int, y.Rank())
	for i, axis := range lists.Concat([]int{c.channel}, c.spatial, c.batch) {
		order[to[i]] = axis
	}
	return newTensor(ir.Permute(y.node, order), shapeOf(y.DType(), ir.Pick(y.shape.dims(), order)))
}

// result puts y back in the caller's layout.
func (c *convLayout) result(y *ir.Node) Tensor {
	s, out := *c.t.shape, c.kernel.shape.axes[c.kernelAxes[0]]
	if !out.named() {
		out.name = s.axes[c.channel].name
	}
	s.axes[c.channel] = out
	for i, axis := range c.spatial {
		s.setSize(axis, ir.SizeOf(y, i+1))
	}
	if c.batchGroups > 1 {
		s.setSize(c.batch[0], symbolic.Of(s.axes[c.batch[0]].size/c.batchGroups))
	}
	s.validated()
	sizes, order := s.sizes(), c.inputOrder()
	return newTensor(ir.NewBroadcast(ir.NewReshape(y, ir.Pick(sizes, order)), sizes, order), s)
}
