package ops

import "github.com/tenon-ml/tenon"

// function applies one node. It returns the first output, unless it has given that to call.setValue.
type function func(c *call) tensor

// call is one application of a node to values.
type call struct {
	*frame
	node    *node
	inputs  []*value
	outputs []*value
}

func (c *call) has(i int) bool { return i < len(c.inputs) && c.inputs[i] != nil }

func (c *call) value(i int) *value {
	if !c.has(i) {
		fail("input %d is missing", i)
	}
	return c.inputs[i]
}

// values returns the inputs from first on, none of which may be absent.
func (c *call) values(first int) []*value {
	for i := first; i < len(c.inputs); i++ {
		c.value(i)
	}
	return c.inputs[first:]
}

func (c *call) in(i int) tensor { return c.value(i).asTensor() }

func (c *call) all() []tensor { return mapped(c.values(0), (*value).asTensor) }

// optional returns an input, or the zero Tensor.
func (c *call) optional(i int) tensor {
	if !c.has(i) {
		return tensor{}
	}
	return c.in(i)
}

// ofRank returns an input, which must have from least to most axes.
func (c *call) ofRank(i, least, most int) tensor {
	t := c.in(i)
	if t.Rank() < least || t.Rank() > most {
		fail("input %d is %v, but needs from %d to %d axes", i, t.Shape(), least, most)
	}
	return t
}

// ranked is ofRank with the input's sizes, which it fixes.
func (c *call) ranked(i, least, most int) (tensor, []int) {
	t := c.ofRank(i, least, most)
	return t, sizesOf(t)
}

// sizes returns the sizes of an input's axes, without fixing them.
func (c *call) sizes(i int) []tenon.Size { return sizesIn(c.value(i).shape()) }

// sizeList is ints without fixing the sizes that are among the elements.
func (c *call) sizeList(i int) []tenon.Size {
	if c.has(i) && c.inputs[i].host != nil {
		return mapped(c.inputs[i].host.ints, integer.asSize)
	}
	return fixedSizes(c.ints(i))
}

// size is int without fixing a size.
func (c *call) size(i int) tenon.Size {
	c.value(i)
	return only(i, c.sizeList(i))
}

// ints reads an input's elements, or gives nil if it is absent. Like all reading,
// this ends the stage if they depend on the model's data.
func (c *call) ints(i int) []int {
	if !c.has(i) {
		return nil
	}
	return mapped(c.int64s(c.inputs[i]), saturated)
}

func (c *call) floats(i int) []float64 {
	if !c.has(i) {
		return nil
	}
	return c.readFloats(c.value(i).list())
}

func (c *call) int(i int) int { return only(i, mapped(c.int64s(c.value(i)), saturated)) }

func (c *call) float(i int) float64 { return only(i, c.readFloats(c.value(i).list())) }

func (c *call) intOr(i, otherwise int) int {
	if !c.has(i) {
		return otherwise
	}
	return c.int(i)
}

func only[T any](input int, list []T) T {
	if len(list) != 1 {
		fail("input %d has %d elements, not 1", input, len(list))
	}
	return list[0]
}

// refuse fails if an input that is not supported is there.
func (c *call) refuse(i int, name string) {
	if c.has(i) {
		fail("the input %s is not supported", name)
	}
}

// wants reports whether an output is used, or at load whether it might be.
func (c *call) wants(i int) bool {
	if i >= len(c.outputs) || c.node.outputs[i] == absent {
		return false
	}
	return c.graph.lastUse == nil || c.graph.lastUse[c.node.outputs[i]] >= 0
}

func (c *call) set(i int, t tensor) {
	if c.wants(i) {
		check(t.Err())
		c.outputs[i] = &value{tensor: t}
	}
}

// setValue returns the zero Tensor, for a function to return.
func (c *call) setValue(i int, v *value) tensor {
	if c.wants(i) {
		c.outputs[i] = v
	}
	return tensor{}
}

func (c *call) setValues(values []*value) tensor {
	for i, v := range values {
		c.setValue(i, v)
	}
	return tensor{}
}
