package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

const (
	floatVerbs       = "eEfFgGxX"
	defaultPrecision = 8
	leastPositional  = 1e-4
	widestPositional = 1000 // the ratio of an array's largest magnitude to its smallest
)

// shortest reports whether the style leaves the number of digits open.
func (s Style) shortest() bool { return !s.verbIn(floatVerbs) && s.Precision < 0 }

// floatType writes the values of F16, F32 or F64.
type floatType struct {
	dtype.DType
	plus bool // positive values have a sign
}

func floatWords(dt dtype.DType, values []float64, scalar bool, s Style) []string {
	// The shortest digits of the coarser types would mislead: the 448 of an 8-bit float as 450.
	if dt != dtype.F16 {
		dt = dt.Accumulator()
	}
	t := floatType{dt, s.has('+')}
	switch {
	case s.verbIn(floatVerbs):
		return mapped(values, func(v float64) string { return t.directed(v, s) })
	case scalar && s.shortest():
		return []string{t.scalar(values[0])}
	case s.shortest():
		s.Precision = defaultPrecision
	}
	return t.column(values, s.Precision)
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func (t floatType) signed(text string) string {
	if t.plus && text[0] != '-' {
		return "+" + text
	}
	return text
}

func (t floatType) nonFinite(v float64) string {
	return t.signed(strings.ToLower(strings.TrimPrefix(fmt.Sprint(v), "+")))
}

func (t floatType) directed(v float64, s Style) string {
	switch {
	case !finite(v):
		return t.nonFinite(v)
	case s.verbIn("gG") && s.Precision < 0:
		v = t.simplest(v)
	}
	return fmt.Sprintf(s.directive(), v)
}

// simplest returns the number with the fewest digits that rounds to v in this type.
func (t floatType) simplest(v float64) float64 {
	if t.DType == dtype.F16 {
		// The second try is for a power of two, which stands for more numbers above it than below.
		for digits := range 5 {
			for _, near := range []float64{v, v * (1 + 1.0/(1<<12))} {
				if short, _ := strconv.ParseFloat(strconv.FormatFloat(near, 'e', digits, 64), 64); t.Round(short) == v {
					return short
				}
			}
		}
	}
	short, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', -1, max(t.Bits(), 32)), 64)
	return short
}

// leastScientific returns the magnitude from which the type has too few digits to do without an exponent.
func (t floatType) leastScientific(forF64 float64) float64 {
	switch t.DType {
	case dtype.F16:
		return 1e3
	case dtype.F32:
		return 1e6
	}
	return forF64
}

func (t floatType) scalar(v float64) string {
	if !finite(v) {
		return t.nonFinite(v)
	}
	if size := math.Abs(v); size != 0 && (size < leastPositional || size >= t.leastScientific(1e16)) {
		return t.signed(strconv.FormatFloat(t.simplest(v), 'e', -1, 64))
	}
	text := strconv.FormatFloat(t.simplest(v), 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return t.signed(text)
}

// notation returns strconv's 'e' or 'f', whichever suits all the values.
func (t floatType) notation(values []float64) byte {
	least, most := math.Inf(1), 0.0
	for _, v := range values {
		if v != 0 && finite(v) {
			least, most = min(least, math.Abs(v)), max(most, math.Abs(v))
		}
	}
	if most >= t.leastScientific(1e8) || least < t.Round(leastPositional) || t.Round(most/least) > widestPositional {
		return 'e'
	}
	return 'f'
}

// numeral is a finite number's text, cut at the point and after the exponent's sign.
type numeral struct{ whole, fraction, exponentSign, exponent string }

func (t floatType) numeral(v float64, notation byte, precision int) (n numeral) {
	text, exponent, scientific := strings.Cut(t.signed(strconv.FormatFloat(v, notation, precision, 64)), "e")
	if scientific {
		n.exponentSign, n.exponent = "e"+exponent[:1], exponent[1:]
	}
	n.whole, n.fraction, _ = strings.Cut(text, ".")
	return n
}

// column writes values with their points aligned, and with as many digits as tell them apart, up to precision.
func (t floatType) column(values []float64, precision int) []string {
	notation, numerals := t.notation(values), make([]numeral, len(values))
	var whole, fraction, exponent int
	for i, v := range values {
		if !finite(v) {
			continue
		}
		n := t.numeral(t.simplest(v), notation, -1)
		if len(n.fraction) > precision {
			n = t.numeral(v, notation, precision)
			n.fraction = strings.TrimRight(n.fraction, "0")
		}
		numerals[i] = n
		whole = max(whole, len(n.whole))
		fraction = max(fraction, len(n.fraction))
		exponent = max(exponent, len(n.exponent))
	}
	words := make([]string, len(values))
	for i, v := range values {
		switch n := numerals[i]; {
		case !finite(v):
			words[i] = t.nonFinite(v)
		case notation == 'f':
			words[i] = fmt.Sprintf("%*s.%-*s", whole, n.whole, fraction, n.fraction)
		default:
			if len(n.fraction) < fraction {
				n = t.numeral(v, notation, fraction)
			}
			words[i] = fmt.Sprintf("%*s.%s%s%0*s", whole, n.whole, n.fraction, n.exponentSign, exponent, n.exponent)
		}
	}
	return pad(words, Style{})
}
