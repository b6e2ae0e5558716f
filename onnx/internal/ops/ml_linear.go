package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

func floatVector(numbers []float64) tensor {
	return tenon.Wrap(mapped(numbers, func(v float64) float32 { return float32(v) }))
}

// matrix reads an attribute as so many rows.
func (a *attributes) matrix(name string, rows int) tensor {
	numbers := a.require(name).floats(name)
	if len(numbers) == 0 || len(numbers)%rows != 0 {
		fail("the attribute %s has %d elements, which do not make %d rows", name, len(numbers), rows)
	}
	return floatVector(numbers).Reshape(rows, len(numbers)/rows)
}

// linearModel returns a function that gives so many scores for each row of input 0.
func (a *attributes) linearModel(targets int, intercepts []float64) function {
	weights := a.matrix("coefficients", targets)
	var bias tensor
	if len(intercepts) > 0 {
		bias = floatVector(sized(intercepts, "intercepts", targets))
	}
	return func(c *call) tensor { return plus(c.rowsOf(0, weights.Size(1)).MatMul(weights.Permute()), bias) }
}

func linearRegressor(a *attributes) function {
	predict, transform := a.linearModel(a.count("targets", 1), a.floats("intercepts")), a.postTransform()
	return func(c *call) tensor { return transform.ofTargets(predict(c)) }
}

func linearClassifier(a *attributes) function {
	a.ignore("multi_class") // which says only how the model was trained
	labels, intercepts, transform := a.classLabels("classlabels_ints"), a.floats("intercepts"), a.postTransform()
	if len(intercepts) == 1 && labels.count == 2 {
		predict := a.linearModel(1, intercepts)
		return func(c *call) tensor {
			score := predict(c)
			c.set(1, transform.ofBinary(score, true))
			return c.setValue(0, labels.either(score.Squeeze(1).Greater(score.Const(0))))
		}
	}
	predict := a.linearModel(labels.count, intercepts)
	return func(c *call) tensor {
		scores := predict(c)
		c.set(1, transform.ofTargets(scores))
		return c.setValue(0, labels.at(scores.ArgMax(1)))
	}
}

// perFeature checks that a vector has one element, or one for each of x's features.
func perFeature(vector tensor, name string, x tensor) tensor {
	count := vector.Size(0)
	if count == 1 {
		return vector.Reshape()
	}
	if x.Rank() == 0 || x.Size(axisOf(x, -1)) != count {
		fail("%w: it has %s for %d features, and the input is %v", tenon.ErrShape, name, count, x.Shape())
	}
	return vector
}

func scaler(a *attributes) function {
	orElse := func(name string, otherwise float64) tensor {
		if numbers := a.floats(name); len(numbers) > 0 {
			return floatVector(numbers)
		}
		return floatVector([]float64{otherwise})
	}
	offset, scale := orElse("offset", 0), orElse("scale", 1)
	return func(c *call) tensor {
		x := c.in(0)
		if x.DType() != tenon.F64 {
			x = x.Cast(tenon.F32)
		}
		x = x.Sub(perFeature(offset, "offsets", x).Cast(x.DType()))
		return x.Mul(perFeature(scale, "scales", x).Cast(x.DType())).Cast(tenon.F32)
	}
}

func normalizer(a *attributes) function {
	norm := a.choice("norm", "MAX", "L1", "L2")
	return func(c *call) tensor {
		x := c.ofRank(0, 1, 2).Cast(tenon.F32)
		features := axisOf(x, -1)
		var size tensor
		switch norm {
		case "MAX":
			size = x.Max(features)
		case "L1":
			size = x.Abs().Sum(features)
		default:
			size = x.Mul(x).Sum(features).Sqrt()
		}
		size = size.Unsqueeze(features)
		return x.Div(tenon.Where(size.Equal(size.Const(0)), size.Const(1), size))
	}
}

func binarizer(a *attributes) function {
	threshold := a.float("threshold", 0)
	return func(c *call) tensor {
		x := c.in(0)
		compared := x
		if !x.DType().IsFloat() {
			compared = x.Cast(tenon.F64)
		}
		return compared.Greater(compared.Const(threshold)).Cast(x.DType())
	}
}

func imputer(a *attributes) function {
	imputed := a.listAmong("imputed_value_floats", "imputed_value_int64s").elements
	missingFloat := tenon.Scalar(float32(a.float("replaced_value_float", 0)))
	missingInt := tenon.Scalar[int64](0)
	if a.has("replaced_value_int64") {
		missingInt = tenon.Scalar(last(a.takeInt64s("replaced_value_int64", true)))
	}
	return func(c *call) tensor {
		x := c.in(0)
		if x.DType().IsFloat() != imputed.DType().IsFloat() {
			fail("%w: it imputes %v, and the input is %v", tenon.ErrDType, imputed.DType(), x.Shape())
		}
		isMissing := x.Equal(missingInt.Cast(x.DType()))
		if x.DType().IsFloat() {
			isMissing = x.Equal(missingFloat.Cast(x.DType())).Or(x.IsNaN().And(missingFloat.IsNaN()))
		}
		return tenon.Where(isMissing, perFeature(imputed, "values", x).Cast(x.DType()), x)
	}
}

func arrayFeatureExtractor(c *call) tensor {
	x := c.ofRank(0, 1, tenon.MaxRank)
	if x.Rank() == 1 {
		x = x.Unsqueeze(0)
	}
	return x.Take(axisOf(x, -1), reshapedTo(c.in(1), countOf(c.sizes(1))))
}

func featureVectorizer(a *attributes) function {
	widths := a.intsFor("inputdimensions", len(a.node.inputs))
	if slices.Min(widths) < 0 {
		fail("the attribute inputdimensions is %v, but none may be negative", widths)
	}
	return func(c *call) tensor {
		var parts []tensor
		for i, width := range widths {
			x := c.ofRank(i, 1, tenon.MaxRank).Cast(tenon.F32)
			if x.Rank() == 1 {
				x = x.Unsqueeze(0)
			}
			sizes := symbolicSizes(x)
			x = reshapedTo(x, sizes[0], countOf(sizes[1:]))
			parts = append(parts, x.Slice(1, 0, min(width, x.Size(1))))
			if lacking := width - x.Size(1); lacking > 0 {
				parts = append(parts, tenon.Full(resizedShape(x, 1, tenon.FixedSize(lacking)), 0))
			}
		}
		return tenon.Concat(1, parts...)
	}
}
