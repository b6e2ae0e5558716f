package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// Exporters write ceil(size/7) or floor(size*0.5) in floats. Such a tensor also keeps its elements as fractions,
// as long as those give what the floats would, so that a Cast back to integers does not fix the sizes.

// fraction is an element of an F32 or F64 tensor of rank 0 or 1.
type fraction struct {
	numerator   tenon.Size
	denominator int // positive
}

// largestNumerator keeps an F32 exact if the denominator is a power of two,
// and otherwise on the same side of every integer as the fraction.
const largestNumerator = 1 << 22

// largestDenominator admits constants such as 0.125, and not those that a float only comes near to.
const largestDenominator = 1 << 8

// isExact reports whether the float is the fraction itself, and so can take part in more arithmetic.
func (f fraction) isExact() bool { return f.denominator&(f.denominator-1) == 0 }

func (f fraction) isSmall() bool {
	limit := tenon.FixedSize(largestNumerator)
	return f.denominator <= largestDenominator && f.numerator.Less(limit) && negated(limit).Less(f.numerator)
}

func (f fraction) below() tenon.Size { return tenon.FixedSize(f.denominator) }

func (f fraction) plus(g fraction) (fraction, bool) {
	common := tenon.FixedSize(max(f.denominator, g.denominator))
	sum := f.numerator.Mul(common.Div(f.below())).Add(g.numerator.Mul(common.Div(g.below())))
	return fraction{sum, common.Int()}, true
}

func (f fraction) minus(g fraction) (fraction, bool) {
	return f.plus(fraction{negated(g.numerator), g.denominator})
}

func (f fraction) times(g fraction) (fraction, bool) {
	return fraction{f.numerator.Mul(g.numerator), f.denominator * g.denominator}, true
}

func (f fraction) over(g fraction) (fraction, bool) {
	if g.numerator.Varies() || g.numerator.Int() <= 0 {
		return fraction{}, false
	}
	return fraction{f.numerator.Mul(g.below()), f.denominator * g.numerator.Int()}, true
}

func (f fraction) floor() fraction { return fraction{f.numerator.Div(f.below()), 1} }

func (f fraction) ceil() fraction { return fraction{ceilQuotient(f.numerator, f.below()), 1} }

func (f fraction) truncated() integer {
	return integerOfSize(truncatedQuotient(f.numerator, f.below()))
}

// fractionRule gives the fractions of a node's output, or nil, when some input has them.
type fractionRule func(c *call) []fraction

var fractionRules = map[string]fractionRule{
	"Add":       pairwise(fraction.plus),
	"Sub":       pairwise(fraction.minus),
	"Mul":       pairwise(fraction.times),
	"Div":       pairwise(fraction.over),
	"Floor":     func(c *call) []fraction { return mapped(c.inputs[0].fractions, fraction.floor) },
	"Ceil":      func(c *call) []fraction { return mapped(c.inputs[0].fractions, fraction.ceil) },
	"Cast":      sameFractions,
	"Reshape":   sameFractions,
	"Squeeze":   sameFractions,
	"Unsqueeze": sameFractions,
}

func sameFractions(c *call) []fraction { return c.inputs[0].fractions }

func pairwise(combine func(f, g fraction) (fraction, bool)) fractionRule {
	return func(c *call) []fraction {
		if len(c.inputs) != 2 {
			return nil
		}
		a, b := c.exactFractions(0), c.exactFractions(1)
		if len(a) == 0 || len(b) == 0 {
			return nil
		}
		results := make([]fraction, max(len(a), len(b)))
		for i := range results {
			var ok bool
			results[i], ok = combine(a[min(i, len(a)-1)], b[min(i, len(b)-1)])
			if !ok {
				return nil
			}
		}
		return results
	}
}

// exactFractions returns the elements of an input that has fractions or is a constant, or else nil.
func (c *call) exactFractions(i int) []fraction {
	v := c.value(i)
	if v.fractions != nil || !v.shared || !holdsFractions(v.asTensor()) || v.shape().Count() > tenon.MaxRank {
		if slices.ContainsFunc(v.fractions, func(f fraction) bool { return !f.isExact() }) {
			return nil
		}
		return v.fractions
	}
	var fractions []fraction
	for _, number := range c.floats(i) {
		denominator := 1
		for number != math.Floor(number) && denominator < largestDenominator {
			number, denominator = 2*number, 2*denominator
		}
		if number != math.Floor(number) || math.Abs(number) >= largestNumerator {
			return nil
		}
		fractions = append(fractions, fraction{tenon.FixedSize(int(number)), denominator})
	}
	return fractions
}

func holdsFractions(t tensor) bool {
	return t.Rank() <= 1 && (t.DType() == tenon.F32 || t.DType() == tenon.F64)
}

// followFractions adds to the output of a node that has been applied.
func (c *call) followFractions() {
	hasFractions := func(v *value) bool { return v != nil && v.fractions != nil }
	if rule := fractionRules[c.node.op]; rule != nil && c.wants(0) && slices.ContainsFunc(c.inputs, hasFractions) {
		if t := c.outputs[0].tensor; present(t) {
			c.setFractions(t, rule(c))
		}
	}
}

// setFractions makes the first output of a tensor, which keeps its fractions if it can.
func (c *call) setFractions(t tensor, fractions []fraction) tensor {
	c.set(0, t)
	isLarge := func(f fraction) bool { return !f.isSmall() }
	if len(fractions) > 0 && holdsFractions(t) && !slices.ContainsFunc(fractions, isLarge) {
		c.setValue(0, &value{tensor: t, fractions: fractions})
	}
	return tensor{}
}

// wholeNumber returns an input's one element, if that is an integer that is known without fixing a size.
func (c *call) wholeNumber(i int) (n tenon.Size, known bool) {
	if c.value(i).host != nil {
		return c.size(i), true
	}
	if fractions := c.exactFractions(i); len(fractions) == 1 && fractions[0].denominator == 1 {
		return fractions[0].numerator, true
	}
	return n, false
}
