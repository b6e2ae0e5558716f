package ops

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// A tensor of strings is an I64 tensor of their ids, and equal strings have equal ids. So moving, comparing and
// encoding strings is compiled like any other work, and only an operator that reads their text ends a stage.

// stringTable gives strings their ids. A run's table continues its program's, which is complete once that is loaded.
type stringTable struct {
	before *stringTable
	ids    map[string]int64
	texts  []string
}

func (t *stringTable) first() int64 {
	if t.before == nil {
		return 0
	}
	return int64(len(t.before.texts))
}

func (t *stringTable) id(text string) int64 {
	if t.before != nil {
		if id, ok := t.before.ids[text]; ok {
			return id
		}
	}
	id, ok := t.ids[text]
	if !ok {
		if t.ids == nil {
			t.ids = map[string]int64{}
		}
		id = t.first() + int64(len(t.texts))
		t.ids[text], t.texts = id, append(t.texts, text)
	}
	return id
}

func (t *stringTable) text(id int64) string {
	if id < t.first() {
		return t.before.texts[id]
	}
	return t.texts[id-t.first()]
}

// stringTable ends the stage, since a trace serves many runs and each has a table of its own.
func (e *evaluation) stringTable() *stringTable {
	if e.mode == tracing || e.repeats {
		check(errEndOfStage)
	}
	if e.strings == nil {
		e.strings = &stringTable{before: &e.program.strings}
	}
	return e.strings
}

// stringType stands for strings where an element type is expected. No tensor has it.
const stringType = tenon.DType(math.MaxUint8)

// plain returns the ids of strings, and any other value as it is.
func (v *value) plain() *value {
	if v == nil || v.kind != stringKind {
		return v
	}
	return &value{tensor: v.tensor, host: v.host}
}

func (v *value) isStrings() bool { return v != nil && v.kind == stringKind }

func (v *value) typeName() string {
	if v.isStrings() {
		return "strings"
	}
	return v.asTensor().DType().String()
}

func (e *evaluation) stringsValue(texts []string, sizes ...int) *value {
	table, ids := e.stringTable(), allocate[int64](e, len(texts))
	for i, text := range texts {
		e.step(1 + len(text))
		ids[i] = table.id(text)
	}
	t := tenon.FromSlice(ids, sizes...)
	if len(sizes) == 0 {
		t = t.Reshape()
	}
	check(t.Err())
	return &value{kind: stringKind, tensor: t}
}

// texts reads a tensor of strings.
func (e *evaluation) texts(v *value) (texts []string, sizes []int) {
	if !v.isStrings() {
		fail("%w: needs strings, not %s", tenon.ErrDType, v.typeName())
	}
	table, ids := e.stringTable(), v.plain().asTensor()
	return mapped(read[int64](e, ids), table.text), sizesOf(ids)
}

// constant returns a tensor of the file, of numbers or of strings.
func (l *loader) constant(t *wire.Tensor) *value {
	if t.Type != wire.StringType {
		return constantValue(must(l.store.Tensor(t)))
	}
	ids := tenon.Wrap(mapped(must(t.Strings()), l.program.strings.id))
	sizes := mapped(t.Dims, saturated)
	if shape := tenon.NewShape(tenon.I64, sizes...); shape.Err() != nil || shape.Count() != ids.Size(0) {
		fail("tensor %q: it has %d strings for the sizes %v", t.Name, ids.Size(0), sizes)
	}
	return &value{kind: stringKind, tensor: ids.Reshape(sizes...)}
}

// movedInputs has the operators that work on ids as they would on strings, with the inputs that may be strings.
// It is nil if all may.
var movedInputs = map[string][]int{
	"Compress": {0}, "Concat": nil, "Equal": nil, "Expand": {0}, "Flatten": {0}, "Gather": {0}, "GatherElements": {0},
	"GatherND": {0}, "Pad": {0, 2}, "Reshape": {0}, "Shape": {0}, "Size": {0}, "Slice": {0}, "Split": {0},
	"Squeeze": {0}, "Tile": {0}, "Transpose": {0}, "Unsqueeze": {0}, "Where": {1, 2},

	"ai.onnx.ml.ArrayFeatureExtractor": {0},
}

// moveStrings applies one of those operators to strings, and reports whether the call was such.
func (c *call) moveStrings() bool {
	if !slices.ContainsFunc(c.inputs, (*value).isStrings) {
		return false
	}
	moved, ok := movedInputs[c.node.op]
	if !ok {
		return false
	}
	for i, v := range c.inputs {
		if v != nil && v.isStrings() != (moved == nil || slices.Contains(moved, i)) {
			fail("%w: input %d holds %s, which does not go with the others", tenon.ErrDType, i, v.typeName())
		}
		c.inputs[i] = v.plain()
	}
	c.run()
	if op := c.node.op; op == "Equal" || op == "Shape" || op == "Size" {
		return true
	}
	for i, v := range c.outputs {
		if v != nil {
			c.outputs[i] = &value{kind: stringKind, tensor: v.asTensor()}
		}
	}
	return true
}

func constantWithStrings(numeric builder) builder {
	return func(a *attributes) function {
		var v *value
		switch found := a.unread["value"]; {
		case a.has("value_string"):
			l := a.listOfStrings([]string{a.text("value_string", "")})
			v = l.valueOf(l.elements.Reshape())
		case a.has("value_strings"):
			l := a.listOfStrings(a.strings("value_strings"))
			v = l.valueOf(l.elements)
		case found != nil && found.Tensor != nil && found.Tensor.Type == wire.StringType:
			v = a.scope.loader.constant(a.take("value", wire.KindTensor).Tensor)
		default:
			return numeric(a)
		}
		return func(c *call) tensor { return c.setValue(0, v) }
	}
}

func castWithStrings(numeric builder) builder {
	return func(a *attributes) function {
		named := last(a.require("to").unread["to"].Ints)
		if named == wire.StringType {
			a.ignore("to", "saturate", "round_mode")
			return func(c *call) tensor { return c.setValue(0, c.converted(c.value(0), stringType)) }
		}
		cast := numeric(a)
		return func(c *call) tensor {
			if c.value(0).isStrings() {
				c.inputs[0] = c.parsed(c.value(0), !slices.Contains(wire.IntegerTypes, named))
			}
			return cast(c)
		}
	}
}

// converted casts to or from strings, or between numbers.
func (e *evaluation) converted(v *value, to tenon.DType) *value {
	switch {
	case to == stringType && v.isStrings():
		return v
	case to == stringType:
		return e.printed(v.asTensor())
	case v.isStrings():
		v = e.parsed(v, to.IsFloat())
	}
	return valueOf(v.asTensor().Cast(to))
}

func (e *evaluation) printed(t tensor) *value {
	e.stringTable()
	var texts []string
	switch {
	case t.DType().IsFloat():
		texts = mapped(e.readFloats(t), printedFloat)
	case t.DType() == tenon.U64:
		texts = mapped(read[uint64](e, t), func(n uint64) string { return strconv.FormatUint(n, 10) })
	default:
		texts = mapped(read[int64](e, t.Cast(tenon.I64)), func(n int64) string { return strconv.FormatInt(n, 10) })
	}
	return e.stringsValue(texts, sizesOf(t)...)
}

// printedFloat keeps as many digits as ONNX Runtime.
func printedFloat(v float64) string {
	const digits = 8
	if math.IsInf(v, 0) {
		return strings.ToUpper(strings.TrimPrefix(strconv.FormatFloat(v, 'g', digits, 64), "+"))
	}
	return strconv.FormatFloat(v, 'g', digits, 64)
}

// parsed reads strings as F64 or as I64. An integer drops any fraction.
func (e *evaluation) parsed(v *value, asFloats bool) *value {
	texts, sizes := e.texts(v)
	parseFloat := func(text string) float64 {
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			fail("%w: %.40q is not a number", tenon.ErrValue, text)
		}
		return number
	}
	parseInt := func(text string) int64 {
		if number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
			return number
		}
		if number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64); err == nil {
			return int64(number)
		}
		number := parseFloat(text)
		if !(math.Abs(number) < math.MaxInt64) {
			fail("%w: %.40q is out of an integer's range", tenon.ErrValue, text)
		}
		return int64(number)
	}
	if asFloats {
		return valueOf(tenon.Wrap(mapped(texts, parseFloat)).Reshape(sizes...))
	}
	return valueOf(tenon.Wrap(mapped(texts, parseInt)).Reshape(sizes...))
}
