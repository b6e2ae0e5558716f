package ops

import (
	"fmt"
	"math"

	"github.com/tenon-ml/tenon"
)

// codesOf gives integers that are equal where the elements are, and for any two NaNs.
func codesOf(t tensor) tensor {
	if !t.DType().IsFloat() {
		return t.Cast(tenon.I64)
	}
	t = t.Cast(tenon.F64)
	codes := tenon.Where(t.Equal(t.Const(0)), t.Const(0), t).BitCast(tenon.I64)
	return tenon.Where(t.IsNaN(), codes.Const(-1), codes)
}

// finder returns a function that gives each element's position among the keys. One that is not there is an
// error if isStrict, and otherwise gets the number of keys.
func finder(name string, keys list, isStrict bool) func(v *value) tensor {
	positions := make(map[int64]int64, keys.count)
	for i, code := range readInts(codesOf(keys.elements)) {
		positions[code] = int64(i)
	}
	find := tenon.NewOperation(name, func(call *tenon.Invocation) error {
		found := call.Results[0].Data.([]int64)
		for i, code := range call.Args[0].Data.([]int64) {
			position, ok := positions[code]
			if !ok && isStrict {
				return fmt.Errorf("%w: element %d is none of the %d categories", tenon.ErrValue, i, keys.count)
			}
			if !ok {
				position = int64(keys.count)
			}
			found[i] = position
		}
		return nil
	})
	return func(v *value) tensor {
		elements := v.plain().asTensor()
		if v.kind != keys.kind || elements.DType().IsFloat() != keys.elements.DType().IsFloat() {
			fail("%w: its keys are %s, and the input holds %s", tenon.ErrDType,
				keys.valueOf(keys.elements).typeName(), v.typeName())
		}
		return find.Apply([]tensor{codesOf(elements)}, elements.SymbolicShape().WithDType(tenon.I64))[0]
	}
}

func oneHotEncoder(a *attributes) function {
	categories := a.listAmong("cats_int64s", "cats_strings")
	find := finder(a.node.op, categories, a.int("zeros", 1) == 0)
	return func(c *call) tensor {
		v := c.value(0)
		if v.kind == tensorKind {
			v = valueOf(c.in(0).Cast(tenon.I64))
		}
		positions := find(v)
		return positions.Unsqueeze(axis(positions.Rank())).Equal(iota64(categories.count)).Cast(tenon.F32)
	}
}

// translation maps keys to values, and anything else to the one element of otherwise.
func translation(name string, keys, values, otherwise list) function {
	if keys.count != values.count {
		fail("it has %d keys for %d values", keys.count, values.count)
	}
	if otherwise.count != 1 || otherwise.kind != values.kind {
		fail("its default is not one element of the values' type")
	}
	find := finder(name, keys, false)
	values.elements = tenon.Concat(0, values.elements, otherwise.elements.Cast(values.elements.DType()))
	return func(c *call) tensor { return c.setValue(0, values.at(find(c.value(0)))) }
}

// defaults reads what an encoder gives for a key that it lacks, for each type of values.
func (a *attributes) defaults() (text, integer, float list) {
	text, integer = a.listOfStrings([]string{a.text("default_string", "_Unused")}), listOf([]int64{-1})
	if a.has("default_int64") {
		integer = listOf([]int64{last(a.takeInt64s("default_int64", true))})
	}
	return text, integer, listOf([]float64{a.float("default_float", float32(math.Copysign(0, -1)))})
}

// bothWays maps strings to integers or integers to strings, by the type of its input.
func bothWays(a *attributes, texts, integers list) function {
	text, integer, _ := a.defaults()
	encode, decode := translation(a.node.op, texts, integers, integer), translation(a.node.op, integers, texts, text)
	return func(c *call) tensor {
		if c.value(0).kind == stringKind {
			return encode(c)
		}
		return decode(c)
	}
}

func categoryMapper(a *attributes) function {
	return bothWays(a, a.listAmong("cats_strings"), a.listAmong("cats_int64s"))
}

func labelEncoder(a *attributes) function {
	if a.has("classes_strings") {
		texts := a.listAmong("classes_strings")
		return bothWays(a, texts, list{elements: iota64(texts.count), count: texts.count})
	}
	keys := a.listAmong("keys_strings", "keys_int64s", "keys_floats", "keys_tensor")
	values := a.listAmong("values_strings", "values_int64s", "values_floats", "values_tensor")
	text, otherwise, float := a.defaults()
	switch {
	case a.has("default_tensor"):
		otherwise = a.list("default_tensor")
	case values.kind == stringKind:
		otherwise = text
	case values.elements.DType().IsFloat():
		otherwise = float
	}
	return translation(a.node.op, keys, values, otherwise)
}

// entries returns the keys and the values of the first input, as vectors in the order of the keys.
func (c *call) entries() (keys, values *value) {
	if c.value(0).kind != mapKind {
		fail("input 0 is not a map")
	}
	return c.inputs[0].items[0], c.inputs[0].items[1]
}

// spread gives a row of width elements, which are zeros but for the values. One at position width is left out.
func spread(values *value, positions tensor, width int) *value {
	elements := values.plain().asTensor()
	row := tenon.Zeros(elements.DType(), width+1).Put(0, positions, elements, tenon.Overwrite)
	return list{kind: values.kind}.valueOf(row.Slice(0, 0, width).Unsqueeze(0)) // the id of "" is 0
}

func dictVectorizer(a *attributes) function {
	vocabulary := a.listAmong("string_vocabulary", "int64_vocabulary")
	find := finder(a.node.op, vocabulary, false)
	return func(c *call) tensor {
		keys, values := c.entries()
		return c.setValue(0, spread(values, find(keys), vocabulary.count))
	}
}

func castMap(a *attributes) function {
	types := map[string]tenon.DType{"TO_FLOAT": tenon.F32, "TO_INT64": tenon.I64, "TO_STRING": stringType}
	to := types[a.choice("cast_to", "TO_FLOAT", "TO_INT64", "TO_STRING")]
	isSparse, width := a.choice("map_form", "DENSE", "SPARSE") == "SPARSE", a.int("max_map", 1)
	return func(c *call) tensor {
		keys, values := c.entries()
		values = c.converted(values, to)
		if !isSparse {
			return c.setValue(0, list{kind: values.kind}.valueOf(values.plain().asTensor().Unsqueeze(0)))
		}
		positions := mapped(c.int64s(keys), func(key int64) int64 {
			if key < 0 {
				fail("%w: the key %d is negative", tenon.ErrValue, key)
			}
			return min(key, int64(width))
		})
		return c.setValue(0, spread(values, tenon.Wrap(positions), width))
	}
}

// zipMap leaves the scores as they are. Only a caller who asks for maps pays for making them.
func zipMap(a *attributes) function {
	labels, p := a.classLabels("classlabels_int64s"), a.scope.loader.program
	var keys any = readInts(labels.elements)
	if labels.kind == stringKind {
		keys = mapped(keys.([]int64), p.strings.text)
	}
	p.keys = append(p.keys, keys)
	number := len(p.keys)
	a.node.keys = number
	return func(c *call) tensor {
		return c.setValue(0, &value{kind: rowsKind, tensor: c.rowsOf(0, labels.count), keys: number})
	}
}
