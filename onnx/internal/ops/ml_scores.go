package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// rows returns an input as a matrix. A vector is one row.
func (c *call) rows(i int) tensor {
	x := c.ofRank(i, 1, 2)
	if x.Rank() == 1 {
		return x.Unsqueeze(0)
	}
	return x
}

// rowsOf is rows in F32, for a model of so many features.
func (c *call) rowsOf(i, features int) tensor {
	x := c.rows(i)
	if x.Size(1) != features {
		fail("%w: it takes %d features, and the input is %v", tenon.ErrShape, features, c.in(i).Shape())
	}
	return x.Cast(tenon.F32)
}

// rowsLike returns the shape of a matrix with as many rows as x.
func rowsLike(x tensor, dt tenon.DType, columns int) tenon.Shape {
	return sizedShape(dt, x.SymbolicSize(0), tenon.FixedSize(columns))
}

// postTransform is what a model does to its scores, which have a row for each example.
type postTransform string

// postTransforms are in the order in which TreeEnsemble numbers them.
var postTransforms = []postTransform{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}

func (a *attributes) postTransform() postTransform {
	names := mapped(postTransforms, func(p postTransform) string { return string(p) })
	return postTransform(a.choice("post_transform", names...))
}

func (p postTransform) apply(scores tensor) tensor {
	switch p {
	case "SOFTMAX":
		return scores.Softmax(1)
	case "LOGISTIC":
		return scores.Sigmoid()
	case "SOFTMAX_ZERO":
		const zero = 1e-7
		powers := scores.Sub(scores.Max(1).Unsqueeze(1)).Exp()
		powers = tenon.Where(scores.Abs().LessEqual(scores.Const(zero)), scores.Const(0), powers)
		return powers.Div(powers.Sum(1).Unsqueeze(1))
	case "PROBIT":
		return probit(scores)
	}
	return scores
}

// ofTargets is apply for a regression. ONNX Runtime transforms a single target only by PROBIT.
func (p postTransform) ofTargets(scores tensor) tensor {
	if scores.Size(1) == 1 && p != "PROBIT" {
		return scores
	}
	return p.apply(scores)
}

// ofBinary gives the scores of both classes from a column of the second's.
func (p postTransform) ofBinary(score tensor, isProbability bool) tensor {
	// One pass over both columns costs less than joining two.
	isSecond := tenon.Wrap([]bool{false, true})
	both := tenon.Where(isSecond, score, score.Neg())
	switch {
	case p == "LOGISTIC":
		return both.Sigmoid()
	case isProbability:
		both = tenon.Where(isSecond, score, score.Const(1).Sub(score))
	}
	if p == "PROBIT" {
		return probit(both)
	}
	return both
}

// probit uses Winitzki's approximation of the inverse of erf, as ONNX's reference and ONNX Runtime both do.
func probit(p tensor) tensor {
	const a, pi = 0.147, 3.14159
	x := p.MulScalar(2).AddScalar(-1)
	log := x.Const(1).Sub(x).Mul(x.AddScalar(1)).Log()
	v := log.MulScalar(0.5).AddScalar(2 / (pi * a))
	root := v.Mul(v).Sub(log.MulScalar(1 / a)).Sqrt().Sub(v).Sqrt()
	return root.Mul(x.Sign()).MulScalar(math.Sqrt2)
}

// list is the labels, keys or values in an attribute: numbers, or strings by their ids.
type list struct {
	kind     valueKind
	elements tensor
	count    int

	areIndices bool // the elements are the I64s from 0 on, as classes often are
}

func listOf[T tenon.Element](elements []T) list {
	return list{elements: tenon.FromSlice(elements), count: len(elements)}
}

func (a *attributes) listOfStrings(texts []string) list {
	l := listOf(mapped(texts, a.scope.loader.program.strings.id))
	l.kind = stringKind
	return l
}

// listAmong reads whichever one of the attributes has elements.
func (a *attributes) listAmong(names ...string) (found list) {
	for _, name := range names {
		l := a.list(name)
		if l.count > 0 && found.count > 0 {
			fail("it has more than one of the attributes %q", names)
		}
		if l.count > 0 {
			found = l
		}
	}
	if found.count == 0 {
		fail("it needs one of the attributes %q", names)
	}
	return found
}

// list reads an attribute of any kind of elements, as a vector. It is empty if the attribute is absent.
func (a *attributes) list(name string) list {
	found := a.unread[name]
	a.ignore(name)
	switch {
	case found == nil:
		return list{}
	case found.Tensor != nil:
		v := a.scope.loader.constant(found.Tensor)
		elements := v.plain().asTensor().Flatten()
		return list{kind: v.kind, elements: elements, count: elements.Size(0)}
	case found.Strings != nil:
		return a.listOfStrings(found.Strings)
	case found.Floats != nil:
		return listOf(found.Floats)
	}
	return listOf(found.Ints)
}

func (a *attributes) classLabels(ints string) list {
	labels := a.listAmong(ints, "classlabels_strings")
	if labels.elements.DType() != tenon.I64 {
		fail("its labels are neither integers nor strings")
	}
	labels.areIndices = true
	for i, label := range readInts(labels.elements) {
		labels.areIndices = labels.areIndices && label == int64(i)
	}
	return labels
}

func (l list) valueOf(t tensor) *value {
	check(t.Err())
	return &value{kind: l.kind, tensor: t}
}

func (l list) at(indices tensor) *value {
	if l.areIndices {
		return l.valueOf(indices)
	}
	return l.valueOf(l.elements.Take(0, indices))
}

// either picks the last element where isLast holds, and the first elsewhere.
func (l list) either(isLast tensor) *value {
	return l.valueOf(tenon.Where(isLast, l.elements.Slice(0, l.count-1, l.count), l.elements.Slice(0, 0, 1)))
}
