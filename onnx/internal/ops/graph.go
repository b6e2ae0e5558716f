package ops

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/weights"
)

// graph is nodes in order, over numbered slots that each hold one value.
type graph struct {
	id              int // its place in Program.graphs
	nodes           []*node
	inputs, outputs []int
	declared        []tenon.Shape // of the outputs, which are only hints
	captures        []capture
	constants       []*value // for each slot, its value if that is known at load
	lastUse         []int    // for each slot, the last node that needs it, or len(nodes) for an output

	narrow map[int]*weights.Narrow // the types of the slots that are held in wider ones
}

// capture is a slot that takes its value from the enclosing graph.
type capture struct{ outer, inner int }

// absent is the slot of an input or output that is left out.
const absent = -1

type node struct {
	op, name        string
	inputs, outputs []int
	captured        []int // the slots that its subgraphs use
	apply           function
	fold            folder // may be nil
	keys            int    // of a ZipMap, as a value has them

	narrow *weights.Narrow // the type of its outputs, if that is held in a wider one

	neverConstant bool // it is random, or might run for long
	constant      bool // its outputs are among the graph's constants
}

func (n *node) String() string {
	if n.name == "" {
		return n.op
	}
	return n.op + " node " + strconv.Quote(n.name)
}

func (g *graph) newSlot(constant *value) int {
	g.constants = append(g.constants, constant)
	return len(g.constants) - 1
}

// finish marks the constants, and notes when each value dies.
func (g *graph) finish() {
	markShared(g.constants)
	g.lastUse = slices.Repeat([]int{-1}, len(g.constants))
	for i, n := range g.nodes {
		for _, slot := range slices.Concat(n.inputs, n.captured) {
			if slot != absent {
				g.lastUse[slot] = i
			}
		}
	}
	for _, slot := range g.outputs {
		g.lastUse[slot] = len(g.nodes)
	}
}

func markShared(values []*value) {
	for _, v := range values {
		if v != nil && !v.shared {
			v.shared = true
			markShared(v.items)
		}
	}
}

// frame is one evaluation of a graph.
type frame struct {
	*evaluation
	graph *graph
	slots []*value
}

func (e *evaluation) newFrame(g *graph) *frame { return &frame{e, g, slices.Clone(g.constants)} }

// varies reports whether a slot holds something other than its constant, as one whose weight was replaced does.
func (f *frame) varies(slot int) bool {
	return slot != absent && f.slots[slot] != f.graph.constants[slot]
}

// apply gives a node's outputs their values.
func (f *frame) apply(n *node) error {
	if n.constant && !slices.ContainsFunc(n.inputs, f.varies) {
		return nil
	}
	c := &call{frame: f, node: n, inputs: make([]*value, len(n.inputs)), outputs: make([]*value, len(n.outputs))}
	for i, slot := range n.inputs {
		if slot != absent {
			c.inputs[i] = f.slots[slot]
		}
	}
	err := attempt(c.run)
	f.releaseSlices()
	if err != nil {
		return fmt.Errorf("%v: %w", n, err)
	}
	for i, slot := range n.outputs {
		if slot != absent {
			f.slots[slot] = c.outputs[i]
			c.outputs[i].label(cmp.Or(n.name, n.op))
		}
	}
	return nil
}

// label names, for [tenon.Explain], the operations that a node has just recorded.
func (v *value) label(name string) {
	if v != nil && !v.shared && present(v.tensor) {
		v.tensor.Label(name)
	}
}

func (c *call) run() {
	if c.moveStrings() {
		return
	}
	if h := c.folded(); h != nil {
		c.setValue(0, &value{host: h})
	} else if t := c.node.apply(c); present(t) {
		c.set(0, t)
	}
	for i, v := range c.outputs {
		if v == nil && c.wants(i) {
			fail("output %d is not supported", i)
		}
	}
	c.followFractions()
}

// evaluate applies a subgraph to arguments.
func (f *frame) evaluate(g *graph, arguments ...*value) []*value {
	if len(arguments) != len(g.inputs) {
		fail("the subgraph takes %d inputs, not %d", len(g.inputs), len(arguments))
	}
	check(f.ctx.Err())
	f.record(1 + len(g.nodes))
	inner := f.newFrame(g)
	for i, slot := range g.inputs {
		inner.slots[slot] = arguments[i]
	}
	for _, captured := range g.captures {
		inner.slots[captured.inner] = f.slots[captured.outer]
	}
	return inner.results()
}

// results applies every node, and returns the graph's outputs.
func (f *frame) results() []*value {
	if f.mode == running {
		f.runStages()
	} else {
		for _, n := range f.graph.nodes {
			check(f.ctx.Err())
			check(f.apply(n))
		}
	}
	return mapped(f.graph.outputs, func(slot int) *value { return f.slots[slot] })
}
