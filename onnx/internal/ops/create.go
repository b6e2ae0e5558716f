package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

func constant(a *attributes) function {
	var t tensor
	switch {
	case a.has("value_int"):
		t = tenon.Scalar(last(a.takeInt64s("value_int", true)))
	case a.has("value_ints"):
		t = tenon.FromSlice(a.takeInt64s("value_ints", false))
	case a.has("value_float"):
		t = tenon.Scalar(float32(a.float("value_float", 0)))
	case a.has("value_floats"):
		t = tenon.FromSlice(mapped(a.floats("value_floats"), func(v float64) float32 { return float32(v) }))
	case a.has("sparse_value"):
		t = a.tensorOfKind("sparse_value", wire.KindSparseTensor)
	case len(a.unread) > 0 && !a.has("value"):
		return nil // strings, which are refused as unread
	default:
		t = a.tensor("value")
	}
	v := constantValue(t)
	return func(c *call) tensor { return c.setValue(0, v) }
}

func constantOfShape(a *attributes) function {
	fill := constantValue(tenon.Zeros(tenon.F32))
	if a.has("value") {
		fill = constantValue(a.tensor("value").Reshape())
	}
	return func(c *call) tensor { return c.broadcast(fill, c.sizeList(0)) }
}

// broadcast stretches v and sizes against each other.
func (c *call) broadcast(v *value, sizes []tenon.Size) tensor {
	target := sizedShape(v.shape().DType(), sizes...)
	if h := v.host; h != nil && len(sizes) == 1 && len(h.ints) == 1 && fitsHost(target) {
		return c.setHost(h.dtype, false, slices.Repeat(h.ints, sizes[0].Int()))
	}
	x := v.asTensor()
	both := tenon.Full(x.SymbolicShape().WithDType(tenon.Bool), 0).Or(tenon.Full(target.WithDType(tenon.Bool), 0))
	return x.BroadcastTo(both.SymbolicShape())
}

func expand(c *call) tensor { return c.broadcast(c.value(0), c.sizeList(1)) }

func rangeOf(a *attributes) function {
	readStashType(a)
	return func(c *call) tensor {
		start, step := widened(c.in(0).Reshape()), widened(c.in(2).Reshape())
		steps := tenon.Iota(sizedShape(start.DType(), greater(c.rangeLength(), sizeZero)), 0)
		return steps.Mul(step).Add(start).Cast(c.in(0).DType())
	}
}

// rangeLength is negative if the steps lead away from the limit.
func (c *call) rangeLength() tenon.Size {
	holdsSize := func(v *value) bool { return v.fractions != nil || v.host != nil && v.host.varies() }
	if slices.ContainsFunc(c.values(0), holdsSize) {
		start, hasStart := c.wholeNumber(0)
		limit, hasLimit := c.wholeNumber(1)
		step, hasStep := c.wholeNumber(2)
		if hasStart && hasLimit && hasStep && !step.Equal(sizeZero) {
			return ceilQuotient(limit.Sub(start), step)
		}
	}
	var count float64
	if c.value(0).shape().DType().IsFloat() {
		count = math.Ceil((c.float(1) - c.float(0)) / c.float(2))
	} else {
		count = math.Ceil(float64(c.int(1)-c.int(0)) / float64(c.int(2)))
	}
	if math.IsNaN(count) || math.Abs(count) > math.MaxInt32 {
		fail("the range has %v elements", count)
	}
	return tenon.FixedSize(int(count))
}

func eyeLike(a *attributes) function {
	dt, offset := a.dtype("dtype", 0), a.int("k", 0)
	return func(c *call) tensor {
		x := c.ofRank(0, 2, 2)
		return diagonals(x).EqualScalar(float64(offset)).Cast(orTypeOf(dt, x))
	}
}

// diagonals returns the column less the row, for each place in x's last two axes.
func diagonals(x tensor) tensor {
	return indicesTo(x.SymbolicSize(-1)).Sub(indicesTo(x.SymbolicSize(-2)).Unsqueeze(1))
}

func orTypeOf(dt tenon.DType, t tensor) tenon.DType {
	if dt == 0 {
		return t.DType()
	}
	return dt
}

// oneHot gives a row of the off value for an index out of range.
func oneHot(a *attributes) function {
	at := a.int("axis", -1)
	return func(c *call) tensor {
		depth, rank := c.int(1), c.in(0).Rank()+1
		classes := axis(position(at, rank))
		indices := c.in(0).Cast(tenon.I64).Unsqueeze(classes)
		indices = tenon.Where(indices.LessScalar(0), indices.AddScalar(float64(depth)), indices)
		values := c.in(2).Reshape(2)
		return tenon.Where(indices.Equal(along(iota64(depth), classes, rank)), values.Index(0, 1), values.Index(0, 0))
	}
}
