package tenon

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/einsum"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Einsum multiplies up to 64 tensors and sums over axes, in NumPy's notation: "ij,jk->ik" is the
// matrix product. The letters go by position. One that repeats in an operand takes a diagonal,
// "..." stands for axes that broadcast, and without "->" the result has the letters that
// appear once, in order. A result axis has the first name that its letter meets, unless an
// earlier one took it. The operands are multiplied in an order that keeps the steps small.
//
// The result has the operands' type, as with [Tensor.MatMul], except that the sum of one operand,
// such as the trace "ii", has the type that [Tensor.Sum] gives.
func Einsum(spec string, ts ...Tensor) Tensor {
	return recordSymbolic("Einsum", func() Tensor {
		ranks := make([]int, len(ts))
		for i, t := range ts {
			ranks[i] = t.Rank()
		}
		parsed := einsum.Parse(spec, ranks)
		requireSameDType(ts...)
		ts[0].requireKind(dtype.Number)
		s, sizes := einsumShape(parsed, ts)
		dt := ts[0].node.DType
		if len(ts) == 1 && einsum.SetOf(parsed.Operands[0]) != einsum.SetOf(parsed.Result) {
			dt = totalType(dt)
		}
		terms := make([]einsumTerm, len(ts))
		for i, t := range ts {
			terms[i] = newEinsumTerm(ir.Widen(ir.NewCast(t.node, dt)), parsed.Operands[i])
		}
		product := multiplyTerms(terms, einsum.SetOf(parsed.Result), &sizes)
		to := make([]int, len(product.labels))
		for i, label := range product.labels {
			to[i] = slices.Index(parsed.Result, label)
		}
		return newTensor(ir.NewBroadcast(ir.NewCast(product.node, dt), s.sizes(), to), s)
	}, ts...)
}

// einsumShape checks that each label has one size, apart from 1, and returns those and the result's shape.
func einsumShape(spec einsum.Spec, ts []Tensor) (s Shape, sizes [einsum.LabelCount]int) {
	var dims [einsum.LabelCount]Dim
	var sizedBy [einsum.LabelCount]indexedAxis
	for i, t := range ts {
		for axis, label := range spec.Operands[i] {
			d, met := t.shape.axes[axis], sizedBy[label]
			if first := slices.Index(spec.Operands[i], label); t.node.Dims[first] != d.size {
				sizeMismatch(t.shape, first, t.shape, axis)
			}
			if met.shape == nil {
				dims[label] = d
			} else if !dims[label].absorb(d) {
				sizeMismatch(met.shape, met.position, t.shape, axis)
			}
			sizes[label] = dims[label].size
			if d.size == sizes[label] {
				sizedBy[label] = indexedAxis{t.shape, axis}
			}
		}
	}
	s.dtype = ts[0].DType()
	for _, label := range spec.Result {
		if indexOfName(s.dims(), dims[label].name) >= 0 {
			dims[label].name = Unnamed
		}
		s.push(dims[label])
	}
	return s.validated(), sizes
}

// einsumTerm is a factor whose axes have different labels, and none of them size 1.
type einsumTerm struct {
	node   *ir.Node
	labels []einsum.Label
}

func newEinsumTerm(x *ir.Node, labels []einsum.Label) einsumTerm {
	kept := slices.DeleteFunc(ir.Span(0, x.Rank()), func(axis int) bool { return x.Dims[axis] == 1 })
	x, labels = ir.NewReshape(x, ir.Pick(x.Dims, kept)), ir.Pick(labels, kept)
	for axis := 0; axis < len(labels); axis++ {
		if first := slices.Index(labels, labels[axis]); first < axis {
			x = diagonalOf(x, first, axis, 0)
			labels = ir.Pick(labels, append(ir.OtherAxes(len(labels), first, axis), first))
			axis = 0
		}
	}
	return einsumTerm{x, labels}
}

// summedTo sums over the labels that are not needed.
func (e einsumTerm) summedTo(needed einsum.Set) einsumTerm {
	summed := slices.DeleteFunc(ir.Span(0, len(e.labels)), func(axis int) bool { return needed.Has(e.labels[axis]) })
	kept := ir.OtherAxes(len(e.labels), summed...)
	return einsumTerm{ir.NewReduce(ir.Add, e.node, summed...), ir.Pick(e.labels, kept)}
}

// times multiplies two terms, and sums over the labels that they share and that are not needed.
func (e einsumTerm) times(other einsumTerm, needed einsum.Set) einsumTerm {
	left, right := dotSide{Tensor: Tensor{node: e.node}}, dotSide{Tensor: Tensor{node: other.node}}
	for i, label := range e.labels {
		if j := slices.Index(other.labels, label); j >= 0 && needed.Has(label) {
			left.batch, right.batch = append(left.batch, i), append(right.batch, j)
		} else if j >= 0 {
			left.summed, right.summed = append(left.summed, i), append(right.summed, j)
		}
	}
	kept := lists.Concat(left.batch, left.free())
	labels := append(ir.Pick(e.labels, kept), ir.Pick(other.labels, right.free())...)
	if len(left.summed) == 0 {
		dims := append(ir.Pick(e.node.Dims, kept), ir.Pick(other.node.Dims, right.free())...)
		return einsumTerm{outerProduct(left, right, dims), labels}
	}
	return einsumTerm{innerProduct(left, right, ir.Pick(e.node.Dims, left.batch)), labels}
}

func multiplyTerms(terms []einsumTerm, result einsum.Set, sizes *[einsum.LabelCount]int) einsumTerm {
	sets := make([]einsum.Set, len(terms))
	for i, term := range terms {
		sets[i] = einsum.SetOf(term.labels)
	}
	for i, term := range terms {
		terms[i] = term.summedTo(einsum.Needed(sets, result, i, i))
		sets[i] = einsum.SetOf(terms[i].labels)
	}
	for len(terms) > 1 {
		i, j := einsum.NextPair(sets, result, sizes)
		terms[i] = terms[i].times(terms[j], einsum.Needed(sets, result, i, j))
		sets[i] = einsum.SetOf(terms[i].labels)
		terms, sets = slices.Delete(terms, j, j+1), slices.Delete(sets, j, j+1)
	}
	return terms[0]
}
