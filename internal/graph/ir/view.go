package ir

import (
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// NewReshape gives x's elements, in row-major order, other dimensions.
func NewReshape(x *Node, dims []int) *Node {
	if slices.Equal(x.Dims, dims) {
		return x
	}
	n := sized(Def{Op: Reshape, DType: x.DType, Dims: dims}, x)
	require(n.Count() == x.Count(), Reshape, "counts differ")
	return n
}

// Alias returns a new node with x's value, whose life is its own.
func Alias(x *Node) *Node {
	return New(Def{Op: Reshape, DType: x.DType, Dims: x.Dims, Varying: sizesLike(x)}, x)
}

// NewCopy has x stored in row-major order, even if it is a view. Only lowering makes one.
//
//go:noinline
func NewCopy(x *Node) *Node { return New(Def{Op: Copy, DType: x.DType, Dims: x.Dims}, x) }

// BroadcastAttrs belongs to a Broadcast.
type BroadcastAttrs struct{ To []int }

func (a BroadcastAttrs) appendKey(key []byte) []byte { return AppendInts(key, a.To) }

// BroadcastTo returns the axis of a Broadcast at which each axis of its argument lies.
//
//go:noinline
func (d *Def) BroadcastTo() []int { return d.Attrs.(BroadcastAttrs).To }

// NewBroadcast puts axis i of x at axis to[i] of the result, stretching it if its
// size is 1. The result repeats along its other axes.
func NewBroadcast(x *Node, dims, to []int) *Node {
	require(len(to) == x.Rank(), Broadcast, "wrong number of axes")
	identity := len(dims) == len(to)
	for axis, target := range to {
		require(target >= 0 && target < len(dims) && !slices.Contains(to[:axis], target), Broadcast, "bad axis")
		require(x.Dims[axis] == dims[target] || x.Dims[axis] == 1, Broadcast, "sizes differ")
		identity = identity && target == axis && x.Dims[axis] == dims[target]
	}
	if identity {
		return x
	}
	return sized(Def{Op: Broadcast, DType: x.DType, Dims: dims, Attrs: BroadcastAttrs{to}}, x)
}

// Permute makes axis order[i] of x the result's axis i.
func Permute(x *Node, order []int) *Node {
	require(len(order) == x.Rank(), Broadcast, "wrong number of axes")
	inOrder := true
	for axis, from := range order {
		inOrder = inOrder && from == axis
	}
	if inOrder {
		return x
	}
	to := make([]int, len(order))
	for axis, from := range order {
		to[from] = axis
	}
	return NewBroadcast(x, Pick(x.Dims, order), to)
}

// IsPermutation reports whether n, a node of a graph, only reorders the axes of some elements.
func (n *Node) IsPermutation() bool {
	return n.Op == Broadcast && n.Rank() == n.Arg(0).Rank() && n.Count() == n.Arg(0).Count() && n.Count() > 0
}

// MovesLastAxis reports whether n is a view whose source has another axis last, as a transpose is.
func (n *Node) MovesLastAxis() bool {
	for args := n.Args(); n.Op == Reshape && len(args) > 0; args = n.Args() {
		n = args[0]
	}
	if n.Op != Broadcast {
		return false
	}
	to := n.BroadcastTo()
	return len(to) > 0 && to[len(to)-1] != n.Rank()-1
}

// Restore broadcasts x, the result of reducing axes of dims, back to dims.
func Restore(x *Node, dims []int, axes ...int) *Node {
	return NewBroadcast(x, dims, OtherAxes(len(dims), axes...))
}

// SliceAttrs belongs to a Slice.
type SliceAttrs struct {
	Axis int
	Step int // may be negative
}

func (a SliceAttrs) appendKey(key []byte) []byte { return appendNumbers(key, a.Axis, a.Step) }

func (a SliceAttrs) mapAxes(to func(int) int) Attrs { return SliceAttrs{to(a.Axis), a.Step} }

// Slicing returns the attributes of a Slice.
func (d *Def) Slicing() SliceAttrs { return d.Attrs.(SliceAttrs) }

// NewSlice takes length elements along axis, step apart, from start: an I64 of
// rank 0 whose value keeps them all in range.
func NewSlice(x *Node, axis int, start *Node, length, step int) *Node {
	require(axis >= 0 && axis < x.Rank() && length >= 0 && length <= x.Dims[axis] && step != 0, Slice, "bad range")
	require(start.DType == dtype.I64 && start.Rank() == 0, Slice, "bad start")
	if length <= 1 {
		step = 1
	}
	dims := Resized(x.Dims, axis, length)
	return New(Def{Op: Slice, DType: x.DType, Dims: dims, Attrs: SliceAttrs{axis, step}}, x, start)
}

// SliceAt is NewSlice with a start that is part of the graph's structure.
func SliceAt(x *Node, axis, start, length, step int) *Node {
	return NewSlice(x, axis, NewConst(dtype.I64, nil, dtype.Int(int64(start))), length, step)
}

// GatherAttrs belongs to a Gather or a Scatter.
type GatherAttrs struct{ Walks, Indexed []int }

func (a GatherAttrs) appendKey(key []byte) []byte {
	return AppendInts(AppendInts(key, a.Walks), a.Indexed)
}

// NewGather reads x at computed coordinates. Moving along result axis i moves
// along axis walks[i] of x, or nowhere if that is -1; indices[j] adds to the
// coordinate on axis indexed[j]. The indices are I64, have the result's
// dimensions, and keep every coordinate in range: see NewCheckIndex.
func NewGather(x *Node, walks, indexed []int, indices ...*Node) *Node {
	require(len(indices) > 0 && len(indices) == len(indexed), Gather, "wrong number of indices")
	for _, index := range indices {
		require(index.DType == dtype.I64 && index.Rank() == len(walks), Gather, "bad indices")
		require(slices.Equal(index.Dims, indices[0].Dims), Gather, "indices differ")
	}
	attrs := GatherAttrs{lists.Clone(walks), lists.Clone(indexed)}
	def := Def{Op: Gather, DType: x.DType, Dims: indices[0].Dims, Attrs: attrs}
	return New(def, append([]*Node{x}, indices...)...)
}

// GatherAxes returns the arguments of NewGather.
//
//go:noinline
func (d *Def) GatherAxes() (walks, indexed []int) {
	a := d.Attrs.(GatherAttrs)
	return a.Walks, a.Indexed
}

// IndexRange is the attributes of a CheckIndex.
type IndexRange struct {
	Size   int // of the axis, which is added to a negative index
	Starts int // the number of valid indices

	Refusal string // see NewRefusal
}

func (r IndexRange) appendKey(key []byte) []byte {
	return append(appendNumbers(key, r.Size, r.Starts, len(r.Refusal)), r.Refusal...)
}

func (r IndexRange) String() string { return fmt.Sprintf("{Size:%d Starts:%d}", r.Size, r.Starts) }

// NewRefusal returns I64 zeros, and fails at run time if any of bad is true. It is
// for a Routine's decomposition: StableHLO and ONNX report the message, as an ErrValue.
func NewRefusal(bad *Node, message string) *Node {
	valid := IndexRange{Size: 1, Starts: 1, Refusal: message}
	return New(Def{Op: CheckIndex, DType: dtype.I64, Dims: bad.Dims, Attrs: valid}, NewCast(bad, dtype.I64))
}

// IndexRange returns the attributes of a CheckIndex.
func (d *Def) IndexRange() IndexRange { return d.Attrs.(IndexRange) }

// NewCheckIndex converts indices into an axis of the given size to I64, wrapping
// negative ones once. It fails at run time unless length elements fit from each.
func NewCheckIndex(indices *Node, size, length int) *Node {
	require(indices.DType.Is(dtype.Integer), CheckIndex, "not integers")
	valid := IndexRange{Size: size, Starts: size - length + 1}
	return New(Def{Op: CheckIndex, DType: dtype.I64, Dims: indices.Dims, Attrs: valid}, indices)
}

// NewConcat joins parts along axis.
func NewConcat(axis int, parts ...*Node) *Node {
	first, total := parts[0], 0
	for _, part := range parts {
		require(part.DType == first.DType && part.Rank() == first.Rank(), Concat, "parts differ")
		for i, size := range part.Dims {
			require(i == axis || size == first.Dims[i], Concat, "sizes differ")
		}
		total = min(total+part.Dims[axis], maxCount+1)
	}
	dims := Resized(first.Dims, axis, total)
	return sized(Def{Op: Concat, DType: first.DType, Dims: dims, Attrs: AxisAttrs{axis}}, parts...)
}
