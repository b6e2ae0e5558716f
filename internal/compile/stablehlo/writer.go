package stablehlo

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
)

var elementTypes = [...]string{
	dtype.Bool: "i1", dtype.I4: "i4", dtype.I8: "i8", dtype.I16: "i16", dtype.I32: "i32", dtype.I64: "i64",
	dtype.U4: "ui4", dtype.U8: "ui8", dtype.U16: "ui16", dtype.U32: "ui32", dtype.U64: "ui64",
	dtype.F8E4M3FN: "f8E4M3FN", dtype.F8E4M3FNUZ: "f8E4M3FNUZ", dtype.F8E4M3B11FNUZ: "f8E4M3B11FNUZ",
	dtype.F8E5M2: "f8E5M2", dtype.F8E5M2FNUZ: "f8E5M2FNUZ", dtype.BF16: "bf16", dtype.F16: "f16",
	dtype.F32: "f32", dtype.F64: "f64", dtype.C64: "complex<f32>", dtype.C128: "complex<f64>",
}

// carrier returns the type that holds values of dt inside main. XLA has few operations on 4-bit integers.
func carrier(dt dtype.DType) dtype.DType {
	switch dt {
	case dtype.I4:
		return dtype.I8
	case dtype.U4:
		return dtype.U8
	}
	return dt
}

// tensor is a type of MLIR.
type tensor struct {
	dt   dtype.DType
	dims []int
}

func typeOf(t ir.Type) tensor { return tensor{carrier(t.DType), t.Dims} }

func (t tensor) as(dt dtype.DType) tensor { return tensor{dt, t.dims} }

func (t tensor) String() string {
	if len(t.dims) == 0 {
		return "tensor<" + elementTypes[t.dt] + ">"
	}
	return "tensor<" + joined(t.dims, "x") + "x" + elementTypes[t.dt] + ">"
}

// value is a result that has been written.
type value struct {
	tensor
	name string
}

// writer writes operations in MLIR's generic form, which changes least between versions.
type writer struct {
	out    *bufio.Writer
	device *device.Device
	values int
	depth  int           // of regions within main
	source *fault.Source // of the node being written
	known  []value       // by ID in the graph being written
	status []value       // so far, or nil where nothing is checked
	checks []Check

	precision dtype.DType // of the products that have none of their own
}

func (w *writer) fresh(t tensor) value {
	w.values++
	return value{t, "%" + strconv.Itoa(w.values-1)}
}

// region is a nested function. It may use any value that was written before its operation.
type region struct {
	params []tensor
	body   func(params []value) []value
}

// emit writes an operation, which is one of StableHLO's unless its name has a dialect.
func (w *writer) emit(name string, types []tensor, attributes string, args []value, regions ...region) []value {
	if !strings.Contains(name, ".") {
		name = "stablehlo." + name
	}
	indent := strings.Repeat("  ", w.depth+2)
	assignment := ""
	var results []value
	for _, t := range types {
		results = append(results, w.fresh(t))
	}
	if len(results) > 0 {
		assignment = list(results, nameOf) + " = "
	}
	fmt.Fprintf(w.out, "%s%s%q(%s)", indent, assignment, name, list(args, nameOf))
	for i, r := range regions {
		if i == 0 {
			fmt.Fprint(w.out, " (")
		} else {
			fmt.Fprint(w.out, ", ")
		}
		w.region(r, indent)
	}
	if len(regions) > 0 {
		fmt.Fprint(w.out, ")")
	}
	if attributes != "" {
		fmt.Fprintf(w.out, " {%s}", attributes)
	}
	fmt.Fprintf(w.out, " : (%s) -> (%s)%s\n", list(args, value.String), list(types, tensor.String), location(w.source))
	return results
}

func nameOf(v value) string { return v.name }

func (w *writer) region(r region, indent string) {
	var params []value
	for _, t := range r.params {
		params = append(params, w.fresh(t))
	}
	declared := list(params, func(v value) string { return v.name + ": " + v.String() })
	fmt.Fprintf(w.out, "{\n%s^body(%s):\n", indent, declared)
	w.depth++
	w.emit("return", nil, "", r.body(params))
	w.depth--
	fmt.Fprint(w.out, indent, "}")
}

// location names the caller's operation and its line.
func location(source *fault.Source) string {
	if source == nil {
		return ""
	}
	file, line, known := cutLast(source.Line.String(), ":")
	if !known {
		return fmt.Sprintf(" loc(%s)", quoted(source.Op))
	}
	return fmt.Sprintf(" loc(%s(%s:%s:0))", quoted(source.Op), quoted(file), line)
}

func cutLast(s, separator string) (before, after string, found bool) {
	if i := strings.LastIndex(s, separator); i >= 0 {
		return s[:i], s[i+len(separator):], true
	}
	return s, "", false
}

// quoted writes a string as MLIR does, with two hexadecimal digits for a byte that is not plain.
func quoted(s string) string {
	text := []byte{'"'}
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			text = fmt.Appendf(text, `\%02X`, c)
		} else {
			text = append(text, c)
		}
	}
	return string(text) + `"`
}

// op writes an operation that has one result.
func (w *writer) op(name string, t tensor, attributes string, args ...value) value {
	return w.emit(name, []tensor{t}, attributes, args)[0]
}

// like is op for a result of n's type.
func (w *writer) like(n *ir.Node, name, attributes string, args ...value) value {
	return w.op(name, typeOf(n.Type()), attributes, args...)
}

// apply is op for a result of the last argument's type.
func (w *writer) apply(name string, args ...value) value {
	return w.op(name, args[len(args)-1].tensor, "", args...)
}

// compare names the kind of its operands, without which XLA folds negative constants as unsigned ones.
func (w *writer) compare(direction string, a, b value) value {
	kind := "UNSIGNED"
	if a.dt.Is(dtype.Signed) {
		kind = "SIGNED"
	} else if a.dt.Is(dtype.Inexact) {
		kind = "FLOAT"
	}
	return w.op("compare", a.as(dtype.Bool), fields(
		"comparison_direction = #stablehlo<comparison_direction "+direction+">",
		"compare_type = #stablehlo<comparison_type "+kind+">"), a, b)
}

// splat writes a constant. XLA would store every element of one that has them all.
func (w *writer) splat(t tensor, l dtype.Literal) value {
	one := tensor{dt: t.dt}
	return w.broadcast(w.op("constant", one, fmt.Sprintf("value = dense<%s> : %v", literal(t.dt, l), one)), t.dims, nil)
}

func (w *writer) whole(t tensor, v int) value { return w.splat(t, dtype.Int(int64(v))) }

func (w *writer) index(v int) value { return w.whole(tensor{dt: dtype.I64}, v) }

// literal gives floats by their bits, which is exact, and the only way for NaN and infinity.
func literal(dt dtype.DType, l dtype.Literal) string {
	switch dt.Kind() {
	case dtype.Boolean:
		return strconv.FormatBool(l.Bits != 0)
	case dtype.Signed:
		spare := 64 - dt.Bits()
		return strconv.FormatInt(l.Int()<<spare>>spare, 10)
	case dtype.Unsigned:
		return strconv.FormatUint(l.Bits&dt.Highest(), 10)
	case dtype.Complex:
		return "(" + literal(dt.Part(), l) + ", " + literal(dt.Part(), dtype.Literal{Bits: l.ImagBits}) + ")"
	}
	stored := l.Stored(dt)
	return fmt.Sprintf("0x%0*X", 2*dt.Size(), binary.LittleEndian.Uint64(stored[:])&(1<<dt.Bits()-1))
}

func list[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

func joined(numbers []int, separator string) string {
	return strings.ReplaceAll(list(numbers, strconv.Itoa), ", ", separator)
}

// array writes an attribute that is a list of integers.
func array(name string, numbers []int) string {
	if len(numbers) == 0 {
		return name + " = array<i64>"
	}
	return name + " = array<i64: " + joined(numbers, ", ") + ">"
}

// axes writes a list of integers that is a field of an attribute.
func axes(name string, numbers []int) string { return name + " = [" + joined(numbers, ", ") + "]" }

// padding writes what is added before and after each axis.
func padding(pairs [][]int) string {
	rows := list(pairs, func(pair []int) string { return "[" + joined(pair, ", ") + "]" })
	return fmt.Sprintf("padding = dense<[%s]> : tensor<%dx2xi64>", rows, len(pairs))
}

func fields(all ...string) string { return strings.Join(all, ", ") }

// integer writes an attribute that is one integer.
func integer(name string, v int) string { return fmt.Sprintf("%s = %d : i64", name, v) }
