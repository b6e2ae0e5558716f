package format

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Style is a directive of package fmt, such as %8.3f, for each element.
type Style struct {
	Verb      rune
	Flags     string // of "+- #0"
	Width     int
	Precision int // negative if none was given
}

// Default is the style of %v.
var Default = Style{Verb: 'v', Precision: -1}

func (s Style) verbIn(verbs string) bool { return strings.ContainsRune(verbs, s.Verb) }

func (s Style) has(flag rune) bool { return strings.ContainsRune(s.Flags, flag) }

// directive leaves out the width, which pad applies, unless zeros fill it.
func (s Style) directive() string {
	text := "%" + s.Flags
	if s.has('0') && s.Width > 0 {
		text += strconv.Itoa(s.Width)
	}
	if s.Precision >= 0 {
		text += "." + strconv.Itoa(s.Precision)
	}
	return text + string(s.Verb)
}

// Widest returns the type in which Words takes values of type dt.
func Widest(dt dtype.DType) dtype.DType {
	switch dt.Kind() {
	case dtype.Signed:
		return dtype.I64
	case dtype.Unsigned:
		return dtype.U64
	case dtype.Float:
		return dtype.F64
	case dtype.Complex:
		return dtype.C128
	}
	return dt
}

// Words writes values of type dt, stored as Widest(dt), all at one width. A verb that does
// not suit the type counts as %v. NumPy has rules of its own for a scalar, of rank 0.
func Words(dt dtype.DType, data []byte, scalar bool, s Style) []string {
	var words []string
	switch dt.Kind() {
	case dtype.Signed:
		words = integerWords(memory.As[int64](data), s)
	case dtype.Unsigned:
		words = integerWords(memory.As[uint64](data), s)
	case dtype.Float:
		words = floatWords(dt, memory.As[float64](data), scalar, s)
	case dtype.Complex:
		words = complexWords(dt.Part(), memory.As[complex128](data), scalar, s)
	default:
		names := [2]string{"False", "True"}
		if s.Verb == 't' {
			names = [2]string{"false", "true"}
		}
		if !scalar {
			s.Width = max(s.Width, len(names[0]))
		}
		words = mapped(data, func(b byte) string { return names[min(b, 1)] })
	}
	return pad(words, s)
}

func mapped[From, To any](values []From, f func(From) To) []To {
	results := make([]To, len(values))
	for i, v := range values {
		results[i] = f(v)
	}
	return results
}

func pad(words []string, s Style) []string {
	width := s.Width
	for _, word := range words {
		width = max(width, len(word))
	}
	return mapped(words, func(word string) string {
		if s.has('-') {
			return word + strings.Repeat(" ", width-len(word))
		}
		return strings.Repeat(" ", width-len(word)) + word
	})
}

func integerWords[T int64 | uint64](values []T, s Style) []string {
	directive := "%d"
	if s.verbIn("bdoOxX") {
		directive = s.directive()
	}
	return mapped(values, func(v T) string { return fmt.Sprintf(directive, v) })
}

func complexWords(part dtype.DType, values []complex128, scalar bool, s Style) []string {
	reals := mapped(values, func(v complex128) float64 { return real(v) })
	imaginaries := mapped(values, func(v complex128) float64 { return imag(v) })
	s.Width = 0
	words := floatWords(part, reals, scalar, s)
	s.Flags += "+"
	for i, imaginary := range floatWords(part, imaginaries, scalar, s) {
		if scalar && s.shortest() {
			return []string{complexScalar(words[0], imaginary)}
		}
		digits := strings.TrimRight(imaginary, " ")
		words[i] += digits + "j" + imaginary[len(digits):]
	}
	return words
}

func complexScalar(realPart, imaginary string) string {
	imaginary = strings.TrimSuffix(imaginary, ".0") + "j"
	if realPart == "0.0" {
		return strings.TrimPrefix(imaginary, "+")
	}
	return "(" + strings.TrimSuffix(realPart, ".0") + imaginary + ")"
}
